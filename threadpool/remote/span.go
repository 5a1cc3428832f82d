package remote

import (
	"context"

	"go.opentelemetry.io/otel/trace"
)

// An encoded span is its trace id, span id and flags, and then its trace state.
const spanSize = 16 + 8 + 1

// encodeSpan returns the span of ctx, or nil if it has none.
func encodeSpan(ctx context.Context) []byte {
	span := trace.SpanContextFromContext(ctx)
	if !span.IsValid() {
		return nil
	}
	traceID, spanID := span.TraceID(), span.SpanID()
	data := append(append(traceID[:], spanID[:]...), byte(span.TraceFlags()))
	return append(data, span.TraceState().String()...)
}

func withSpan(ctx context.Context, data []byte) context.Context {
	if len(data) < spanSize {
		return ctx
	}
	state, _ := trace.ParseTraceState(string(data[spanSize:])) // a bad one is dropped, as W3C asks
	return trace.ContextWithRemoteSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID(data), SpanID: trace.SpanID(data[16:]), TraceFlags: trace.TraceFlags(data[24]), TraceState: state,
	}))
}
