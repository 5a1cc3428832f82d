package future_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/cloister-go/cloister/future"
)

func ExampleThen() {
	text, state := future.New[string]()
	number := future.Catch(future.Then(text, strconv.Atoi), func(error) (int, error) { return -1, nil })

	_ = state.Complete("forty-two")
	fmt.Println(number.Await(context.Background()))
	// Output: -1 <nil>
}

func ExampleAllSettled() {
	results, _ := future.AllSettled(context.Background(), future.Completed(1), future.Failed[int](errors.New("no luck")))
	for _, r := range results {
		fmt.Println(r.Index, r.Value, r.Err)
	}
	// Output:
	// 0 1 <nil>
	// 1 0 no luck
}
