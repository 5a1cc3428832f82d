package main

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"image"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"
)

// The values that the Copy rows copy, each with its hand-written copy.

type (
	order struct {
		ID       int64
		Customer *customer
		Lines    []orderLine
		Labels   map[string]string
		Placed   time.Time
	}
	customer struct {
		Name, Email string
	}
	orderLine struct {
		SKU      string
		Quantity int
		Price    float64
		Tags     []string
	}
)

// made returns s as a string made at run time. Cloister copies the bytes of those,
// which the peers and the hand-written copies share.
func made(s string) string { return strings.Clone(s) }

func newOrder() *order {
	o := &order{
		ID: 1, Customer: &customer{made("Ada"), made("ada@example.com")}, Placed: time.Now(),
		Labels: map[string]string{made("channel"): made("web"), made("region"): made("eu"), made("tier"): made("gold")},
	}
	for i := range 10 {
		o.Lines = append(o.Lines, orderLine{fmt.Sprint("sku-", i), i, 9.99, []string{made("new"), made("boxed")}})
	}
	return o
}

func (o *order) clone() *order {
	c := *o
	c.Customer, c.Lines, c.Labels = new(*o.Customer), slices.Clone(o.Lines), maps.Clone(o.Labels)
	for i := range c.Lines {
		c.Lines[i].Tags = slices.Clone(c.Lines[i].Tags)
	}
	return &c
}

type treeNode struct {
	Value       int
	Left, Right *treeNode
}

func newTree(nodes int) *treeNode {
	if nodes == 0 {
		return nil
	}
	return &treeNode{nodes, newTree(nodes / 2), newTree(nodes - 1 - nodes/2)}
}

func (n *treeNode) clone() *treeNode {
	if n == nil {
		return nil
	}
	return &treeNode{n.Value, n.Left.clone(), n.Right.clone()}
}

// newDecodedJSON returns 85 objects: four levels, with four children to a parent.
func newDecodedJSON() (v any) {
	text := ""
	for range 4 {
		children := strings.TrimSuffix(strings.Repeat(text+",", 4), ",")
		if text == "" {
			children = ""
		}
		text = `{"id": 7, "name": "item", "active": true, "tags": ["a", "b"], "children": [` + children + `]}`
	}
	check(json.Unmarshal([]byte(text), &v))
	return v
}

func cloneJSON(v any) any {
	switch v := v.(type) {
	case map[string]any:
		c := make(map[string]any, len(v))
		for key, value := range v {
			c[key] = cloneJSON(value)
		}
		return c
	case []any:
		c := make([]any, len(v))
		for i, value := range v {
			c[i] = cloneJSON(value)
		}
		return c
	}
	return v
}

type reading struct {
	ID     int64
	Values [4]float64
	Valid  bool
}

type tagged struct {
	ID   int
	Tags []string
}

func (t tagged) clone() tagged { return tagged{t.ID, slices.Clone(t.Tags)} }

func newHeader() http.Header {
	h := http.Header{}
	for i := range 12 {
		h.Add(fmt.Sprint("X-Field-", i), made("value"))
	}
	return h
}

func cloneHeader(h http.Header) http.Header { return h.Clone() }

type account struct {
	Owner   string
	Balance int64
	History []int32
}

func newAccounts() map[uint32]account {
	m := map[uint32]account{}
	for i := range uint32(1000) {
		m[i] = account{made("owner"), 100, []int32{1, 2, 3}}
	}
	return m
}

func cloneAccounts(m map[uint32]account) map[uint32]account {
	c := make(map[uint32]account, len(m))
	for id, a := range m {
		a.History = slices.Clone(a.History)
		c[id] = a
	}
	return c
}

type graphNode struct {
	ID    int
	Edges []*graphNode
}

func newGraph(n int) []*graphNode {
	r, nodes := rand.New(rand.NewPCG(1, 0)), make([]*graphNode, n)
	for i := range nodes {
		nodes[i] = &graphNode{ID: i}
	}
	for _, node := range nodes {
		for range 4 {
			node.Edges = append(node.Edges, nodes[r.IntN(n)])
		}
	}
	return nodes
}

func newSyntaxTree() *ast.File {
	text := "package p\n"
	for i := range 50 {
		text += fmt.Sprintf(`
// F%[1]d sums.
func F%[1]d(items []int) (sum int) {
	for _, item := range items {
		if item > 0 {
			sum += item * len(items)
		}
	}
	return sum
}`, i)
	}
	return must(parser.ParseFile(token.NewFileSet(), "p.go", text, parser.ParseComments))
}

func newImage() *image.RGBA {
	m := image.NewRGBA(image.Rect(0, 0, 512, 512))
	for i := range m.Pix {
		m.Pix[i] = byte(i)
	}
	return m
}

func cloneImage(m *image.RGBA) *image.RGBA {
	return &image.RGBA{Pix: slices.Clone(m.Pix), Stride: m.Stride, Rect: m.Rect}
}

// newWindows returns every suffix of one array, longest first.
func newWindows() [][]int { return suffixes(make([]int, 1000)) }

func cloneWindows(w [][]int) [][]int { return suffixes(slices.Clone(w[0])) }

func suffixes(s []int) [][]int {
	all := make([][]int, len(s))
	for i := range all {
		all[i] = s[i:]
	}
	return all
}

type listNode struct {
	Value      int
	Prev, Next *listNode
}

func newList(n int) *listNode {
	head := &listNode{}
	for last := head; last.Value < n-1; last = last.Next {
		last.Next = &listNode{Value: last.Value + 1, Prev: last}
	}
	return head
}

func (n *listNode) clone() *listNode {
	head := &listNode{Value: n.Value}
	for last := head; n.Next != nil; last, n = last.Next, n.Next {
		last.Next = &listNode{Value: n.Next.Value, Prev: last}
	}
	return head
}
