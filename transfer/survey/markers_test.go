package survey_test

import (
	"reflect"

	"github.com/d5/tengo/v2"
	"github.com/dop251/goja"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// These libraries tell values apart by their addresses.

var celsius = cty.Capsule("celsius", reflect.TypeFor[float64]())

func init() {
	define("tengo constants", func() map[string]tengo.Object {
		return map[string]tengo.Object{"on": tengo.TrueValue, "none": tengo.UndefinedValue, "list": &tengo.Array{Value: []tengo.Object{tengo.TrueValue}}}
	}, func(all map[string]tengo.Object, log *transcript) {
		list := all["list"].(*tengo.Array)
		log.add(tengo.ToInterface(all["on"]), tengo.ToInterface(all["none"]), tengo.ToInterface(list), all["on"].Equals(tengo.TrueValue))
		list.Value[0] = tengo.FalseValue
	})
	define("goja symbols", func() []*goja.Symbol { return []*goja.Symbol{goja.SymIterator, goja.SymToStringTag} },
		func(symbols []*goja.Symbol, log *transcript) {
			log.add(goja.New().NewArray().GetSymbol(symbols[0]) != nil, symbols[1] == goja.SymToStringTag)
		})
	define("cty capsules", func() []cty.Value {
		return []cty.Value{stdlib.BytesVal([]byte("abc")), cty.CapsuleVal(celsius, new(21.5))}
	}, func(all []cty.Value, log *transcript) {
		log.add(must(stdlib.BytesLen(all[0])).GoString(), all[1].Type().Equals(celsius))
		*all[1].EncapsulatedValue().(*float64)++
		log.add(*all[1].EncapsulatedValue().(*float64))
	})
}
