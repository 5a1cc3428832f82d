package fault

import (
	"fmt"
	"reflect"
)

// describe returns the text of a panic value. fmt overflows the stack, which is
// fatal, on a map or slice that holds itself, so large values are not printed.
func describe(value any) string {
	switch value.(type) {
	case error, fmt.Stringer:
	default:
		budget := 1000
		if !small(reflect.Indirect(reflect.ValueOf(value)), &budget) {
			return "(too large to print)"
		}
	}
	return fmt.Sprint(value)
}

// small visits what fmt would print, and reports whether that fits the budget.
func small(v reflect.Value, budget *int) bool {
	if *budget--; *budget < 0 {
		return false
	}
	switch v.Kind() {
	case reflect.Interface:
		return small(v.Elem(), budget)
	case reflect.Struct:
		for i := range v.NumField() {
			if !small(v.Field(i), budget) {
				return false
			}
		}
	case reflect.Array, reflect.Slice, reflect.Map:
		for key, elem := range v.Seq2() {
			if !small(key, budget) || !small(elem, budget) {
				return false
			}
		}
	}
	return true
}
