package transport

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"
)

// An encoded span is its trace id, span id and flags, and then its trace state.
const spanSize = 16 + 8 + 1

// AppendContext appends what travels of ctx: the time that it has left, and its span.
// A Task record is that, and then the call.
func AppendContext(ctx context.Context, buf []byte) []byte {
	var timeout time.Duration
	if deadline, ok := ctx.Deadline(); ok {
		timeout = max(time.Until(deadline), 1)
	}
	buf = AppendNumber(buf, uint64(timeout))
	span := trace.SpanContextFromContext(ctx)
	if !span.IsValid() {
		return AppendString(buf, "")
	}
	traceID, spanID := span.TraceID(), span.SpanID()
	data := append(append(traceID[:], spanID[:]...), byte(span.TraceFlags()))
	return AppendString(buf, string(data)+span.TraceState().String())
}

// ParseContext returns a context with the deadline and span at the start of a Task record,
// and the rest of the record. The deadline has to be released.
func ParseContext(record []byte) (ctx context.Context, deadline *Deadline, body []byte, err error) {
	fields := Fields{Rest: record}
	timeout, span := time.Duration(fields.Number()), fields.Bytes()
	if err := fields.Err(); err != nil {
		return nil, nil, nil, err
	}
	ctx = context.Background()
	if len(span) >= spanSize {
		state, _ := trace.ParseTraceState(string(span[spanSize:])) // a bad one is dropped, as W3C asks
		ctx = trace.ContextWithRemoteSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{
			TraceID: trace.TraceID(span), SpanID: trace.SpanID(span[16:]), TraceFlags: trace.TraceFlags(span[24]), TraceState: state,
		}))
	}
	if timeout > 0 {
		ctx, deadline = withTimeout(ctx, timeout)
	}
	return ctx, deadline, fields.Rest, nil
}
