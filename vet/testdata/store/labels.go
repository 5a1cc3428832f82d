package store

import "context"

type labelsKey struct{}

// Labels returns the labels of ctx itself, not a copy.
func Labels(ctx context.Context) map[string]string {
	labels, _ := ctx.Value(labelsKey{}).(map[string]string)
	return labels
}
