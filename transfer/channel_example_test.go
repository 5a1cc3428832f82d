package transfer_test

import (
	"context"
	"fmt"

	"github.com/cloister-go/cloister/actor"
	"github.com/cloister-go/cloister/transfer"
)

func ExampleChannel() {
	ctx := context.Background()
	rows, _ := transfer.NewChannel[[]int](2)
	_, _ = actor.Go(ctx, func(ctx context.Context) (int, error) {
		defer rows.Close()
		row := make([]int, 3) // it can be reused, because Send copies it
		for i := range row {
			row[i] = 1
			if err := rows.Send(ctx, row); err != nil {
				return i, err
			}
		}
		return len(row), nil
	})

	for row, err := range rows.All(ctx) {
		fmt.Println(row, err)
	}
	// Output:
	// [1 0 0] <nil>
	// [1 1 0] <nil>
	// [1 1 1] <nil>
}
