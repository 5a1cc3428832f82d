package survey_test

import (
	"github.com/dop251/goja"
	"github.com/go-playground/validator/v10"
)

const script = `
	state.list.push(state.list.length); state.count++;
	class Point { #x = 1; get x() { return this.#x } }
	JSON.stringify([state, state.list instanceof Array, [...state.list].reverse(), new Point().x,
		new Map([[1, 2]]).get(1), String(Symbol.iterator in []), state.nothing === undefined, state.none === null, 2n ** 70n + ""])`

func init() {
	define("goja runtime", goja.New, func(vm *goja.Runtime, log *transcript) {
		must(vm.RunString(`var state = state || {count: 0, list: [], none: null}`))
		log.add(must(vm.RunString(script)), must(vm.RunString(`/b+/.exec("abbc")`)))
	})
	define("goja program", func() *goja.Program {
		return goja.MustCompile("a.js", `var state = {count: 0, list: [1.5], none: null};`+script, true)
	}, func(p *goja.Program, log *transcript) { log.add(must(goja.New().RunProgram(p))) })
	define("goja values", func() []goja.Value {
		vm := goja.New()
		return []goja.Value{goja.Undefined(), goja.Null(), goja.NaN(), vm.ToValue("é"), must(vm.RunString("({a: 1})"))}
	}, func(all []goja.Value, log *transcript) {
		for _, v := range all {
			log.add(v.Export(), goja.IsUndefined(v), goja.IsNull(v), goja.IsNaN(v))
			if object, ok := v.(*goja.Object); ok {
				log.add(object.Set("a", 2), object.Keys())
			}
		}
	})
	define("validator", func() *validator.Validate { return validator.New() }, func(v *validator.Validate, log *transcript) {
		log.add(v.Var("a@example.com", "email"), v.Var(-5, "min=0"))
	})
}
