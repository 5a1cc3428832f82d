package transfer_test

import (
	"sync"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/gofeaturespb"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

func TestProtobufMessagesArriveEqualAndIndependent(t *testing.T) {
	unknown := timestamppb.Now()
	unknown.ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 99, protowire.VarintType), 1))

	for _, src := range []proto.Message{
		unknown, must(anypb.New(unknown)),
		must(structpb.NewStruct(map[string]any{"a": []any{1, "b", nil, map[string]any{"c": true}}})),
		protodesc.ToFileDescriptorProto(descriptorpb.File_google_protobuf_descriptor_proto),
	} {
		wire := must(proto.MarshalOptions{Deterministic: true}.Marshal(src))
		out := mustCopy(t, src)
		assert.True(t, proto.Equal(src, out), "%T", src)
		assert.True(t, src.ProtoReflect().Descriptor() == out.ProtoReflect().Descriptor(), "%T", src)

		proto.Merge(out, src)
		proto.Reset(out)
		assert.Equal(t, wire, must(proto.MarshalOptions{Deterministic: true}.Marshal(src)), "%T", src)
	}
}

func TestProtobufMessageMayBeMarshalledDuringACopy(t *testing.T) {
	src := must(structpb.NewList([]any{1, "a"}))
	var wg sync.WaitGroup
	wg.Go(func() { must(proto.Marshal(src)) })
	out := mustCopy(t, src)
	wg.Wait()
	assert.True(t, proto.Equal(src, out))
}

func TestProtobufDescriptorsAndPIDsKeepTheirIdentity(t *testing.T) {
	m := timestamppb.Now().ProtoReflect()
	for _, v := range []any{
		m.Descriptor(), m.Descriptor().Fields().Get(0), m.Descriptor().ParentFile(), m.Type(),
		structpb.NullValue(0).Type(), gofeaturespb.E_Go, actor.NewPID("local", "a"),
	} {
		assert.True(t, mustCopy(t, []any{v})[0] == v, "%T", v)
	}
}

func TestProtobufReflectionIsRefused(t *testing.T) {
	extended := &descriptorpb.FeatureSet{}
	proto.SetExtension(extended, gofeaturespb.E_Go, &gofeaturespb.GoFeatures{})
	m := timestamppb.Now().ProtoReflect()
	for _, v := range []any{extended, m, dynamicpb.NewMessage(m.Descriptor()), protoreflect.ValueOfString("a")} {
		assert.Contains(t, mustRefuse(t, v).Fix, "proto.Marshal", "%T", v)
	}
}
