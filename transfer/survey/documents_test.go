package survey_test

import (
	"strings"

	"github.com/tidwall/gjson"
	"github.com/valyala/fastjson"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"go.yaml.in/yaml/v3"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
)

const document = `{"name":"first","escaped":"a\nb","list":[1,true,false,null],"inner":{"n":-5}}`

// parsed is a fastjson value with the parser whose buffer it refers to.
type parsed struct {
	Parser *fastjson.Parser
	Value  *fastjson.Value
}

func init() {
	define("fastjson value", func() *fastjson.Value { return fastjson.MustParse(document) }, useJSON)
	define("fastjson value and parser", func() parsed {
		p := new(fastjson.Parser)
		return parsed{p, must(p.Parse(document))}
	}, func(p parsed, log *transcript) {
		useJSON(p.Value, log)
		log.add(p.Parser.Parse(strings.ToUpper(`{"name":"other","escaped":"something else"}`)))
	})
	define("gjson", func() gjson.Result { return gjson.ParseBytes([]byte(document)).Get("list.#(>0)#") }, func(r gjson.Result, log *transcript) {
		log.add(r.Raw, r.Array(), r.Indexes, r.Paths(document))
		clear(r.Indexes)
	})

	// cty compares types and markers with package variables.
	define("cty values", func() []cty.Value {
		return []cty.Value{
			cty.True, cty.Zero, cty.NumberIntVal(-5), cty.PositiveInfinity, cty.NegativeInfinity, cty.StringVal(strings.Repeat("é", 3)),
			cty.NullVal(cty.String), cty.UnknownVal(cty.Number), cty.DynamicVal, cty.EmptyObjectVal, cty.EmptyTupleVal,
			cty.UnknownVal(cty.String).Refine().NotNull().StringPrefix("id-").NewValue(),
			cty.StringVal("secret").Mark("sensitive"),
			cty.SetVal([]cty.Value{cty.StringVal("a"), cty.StringVal("b")}),
			cty.ObjectVal(map[string]cty.Value{"ports": cty.ListVal([]cty.Value{cty.NumberIntVal(80)}), "on": cty.False}),
		}
	}, func(all []cty.Value, log *transcript) {
		for _, v := range all {
			log.add(v.GoString(), v.IsKnown(), v.IsNull(), v.IsMarked(), v.RawEquals(cty.DynamicVal), v.Equals(cty.True).GoString())
			log.add(v.Type() == cty.Number, v.Type() == cty.DynamicPseudoType, v.RawEquals(cty.PositiveInfinity))
			text, err := convert.Convert(v, cty.String)
			log.add(text.GoString(), err)
			encoded, err := ctyjson.Marshal(v, v.Type())
			log.add(string(encoded), err)
		}
		clear(all)
	})
	define("cty infinity", func() cty.Value { return cty.PositiveInfinity }, func(v cty.Value, log *transcript) {
		log.add(v.GoString(), v.GreaterThan(cty.Zero).True(), v.Negate().GoString())
	})
	define("cty type", func() cty.Type {
		return cty.Object(map[string]cty.Type{"tags": cty.Map(cty.String), "any": cty.DynamicPseudoType})
	}, func(t cty.Type, log *transcript) {
		log.add(t.GoString(), t.HasDynamicTypes(), t.AttributeType("tags").ElementType() == cty.String)
		log.add(must(ctyjson.Unmarshal([]byte(`{"tags":{"a":"b"},"any":null}`), t)).GoString())
	})

	define("yaml nodes", func() *yaml.Node {
		var root yaml.Node
		must(0, yaml.Unmarshal([]byte("base: &b {n: 1} # note\nalias: *b\n"), &root))
		return &root
	}, func(root *yaml.Node, log *transcript) {
		root.Content[0].Content[1].Content[1].Value += "0"
		var decoded map[string]map[string]int
		log.add(root.Decode(&decoded), decoded, string(must(yaml.Marshal(root))))
	})
	define("html nodes", func() *html.Node {
		return must(html.Parse(strings.NewReader(`<p class=a>one<b>two</b>three`))).FirstChild.LastChild.FirstChild
	}, func(p *html.Node, log *transcript) {
		p.RemoveChild(p.FirstChild)
		p.Attr[0].Val += "b"
		p.Parent.AppendChild(&html.Node{Type: html.ElementNode, Data: "hr", DataAtom: atom.Hr})
		log.add(html.Render(log, p.Parent.Parent))
	})
	define("protobuf Struct", newStruct, func(s *structpb.Struct, log *transcript) {
		log.add(s.AsMap(), proto.Equal(s, newStruct()), s.ProtoReflect().Descriptor() == newStruct().ProtoReflect().Descriptor())
		proto.Merge(s.Fields["inner"], structpb.NewBoolValue(true))
		log.add(must(proto.MarshalOptions{Deterministic: true}.Marshal(s)))
	})
}

func newStruct() *structpb.Struct {
	var s structpb.Struct
	must(0, s.UnmarshalJSON([]byte(document)))
	return &s
}

// useJSON makes fastjson unescape a string, which it does in place.
func useJSON(v *fastjson.Value, log *transcript) {
	log.add(v, string(v.GetStringBytes("escaped")), v.GetInt("inner", "n"), v.GetBool("list", "1"), v.Get("list", "3").Type())
	v.Del("name")
	v.Get("list").SetArrayItem(6, fastjson.MustParse("7"))
	log.add(v)
}
