package survey_test

import (
	"net/netip"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/emirpasic/gods/maps/treemap"
	"github.com/google/btree"
	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"
	"go.opentelemetry.io/otel/attribute"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"google.golang.org/grpc/metadata"
)

type row struct {
	ID      pgtype.UUID
	Amount  pgtype.Numeric
	Note    pgtype.Text
	At      pgtype.Timestamptz
	Period  pgtype.Range[pgtype.Int4]
	Tags    pgtype.Array[string]
	Extra   pgtype.Hstore
	Network netip.Prefix
}

func init() {
	define("uuid", func() map[uuid.UUID]*uuid.NullUUID {
		return map[uuid.UUID]*uuid.NullUUID{uuid.Nil: {UUID: uuid.NewSHA1(uuid.NameSpaceDNS, []byte("example.com")), Valid: true}}
	}, func(ids map[uuid.UUID]*uuid.NullUUID, log *transcript) {
		id := ids[uuid.Nil]
		log.add(id.UUID, id.UUID.Version(), id.Valid)
		log.add(id.Scan(nil))
	})
	define("pgtype", func() *row {
		r := &row{
			At:      pgtype.Timestamptz{Time: time.Unix(1e9, 0).UTC(), Valid: true},
			Period:  pgtype.Range[pgtype.Int4]{Lower: pgtype.Int4{Int32: 1, Valid: true}, LowerType: pgtype.Inclusive, UpperType: pgtype.Unbounded, Valid: true},
			Tags:    pgtype.Array[string]{Elements: []string{"a", "b"}, Dims: []pgtype.ArrayDimension{{Length: 2, LowerBound: 1}}, Valid: true},
			Extra:   pgtype.Hstore{"key": new("value")},
			Network: netip.MustParsePrefix("2001:db8::/32"),
		}
		must(0, r.ID.Scan(uuid.NameSpaceURL.String()))
		must(0, r.Amount.Scan("-"+huge+".5"))
		return r
	}, func(r *row, log *transcript) {
		types := pgtype.NewMap()
		for i, v := range []any{r.ID, r.Amount, r.Note, r.At, r.Period, r.Tags, r.Network} {
			oid := []uint32{pgtype.UUIDOID, pgtype.NumericOID, pgtype.TextOID, pgtype.TimestamptzOID, pgtype.Int4rangeOID, pgtype.TextArrayOID, pgtype.CIDROID}[i]
			log.add(must(types.Encode(oid, pgtype.BinaryFormatCode, v, nil)))
		}
		log.add(r.Extra.Value())
		r.Amount.Int.Neg(r.Amount.Int)
		r.Tags.Elements[0], *r.Extra["key"] = "changed", "changed"
	})
	define("semver", func() *semver.Constraints { return must(semver.NewConstraint(">=1.2, <2 || ^3.1.0-0")) }, func(c *semver.Constraints, log *transcript) {
		for _, version := range []string{"1.5.0", "2.0.0", "3.2.0-rc.1"} {
			log.add(c.Validate(semver.MustParse(version)))
		}
		log.add(c.UnmarshalText([]byte("~2")), c)
	})
	define("language tags", func() []language.Tag {
		return []language.Tag{language.Und, language.German, language.MustParse("sr-Latn-RS-u-nu-arab-x-private")}
	}, func(tags []language.Tag, log *transcript) {
		for _, tag := range tags {
			log.add(tag, tag == language.German, tag == language.MustParse(tag.String()), tag.Parent(), message.NewPrinter(tag).Sprint(1234567))
		}
		clear(tags)
	})
	define("language matcher", func() language.Matcher {
		return language.NewMatcher([]language.Tag{language.English, language.Norwegian})
	}, func(m language.Matcher, log *transcript) { log.add(m.Match(language.MustParse("nb"))) })
	define("OpenTelemetry attributes", newAttributes, func(set attribute.Set, log *transcript) {
		other := newAttributes()
		log.add(set.Encoded(attribute.DefaultEncoder()), set.Equals(&other), set.Equivalent() == other.Equivalent())
	})
	define("gRPC metadata", func() metadata.MD { return metadata.Pairs("a", "1", "a", "2") }, func(md metadata.MD, log *transcript) {
		md.Append("a", "3")
		md.Get("a")[0] += "0"
		log.add(md)
	})
	define("btree and its lazy clone", func() [2]*btree.BTree {
		tree := btree.New(2)
		for i := range 50 {
			tree.ReplaceOrInsert(btree.Int(i))
		}
		return [2]*btree.BTree{tree, tree.Clone()}
	}, func(trees [2]*btree.BTree, log *transcript) {
		for i := range 30 {
			log.add(trees[0].DeleteMin(), trees[1].ReplaceOrInsert(btree.Int(-i)))
		}
		log.add(trees[0].Len(), trees[0].Min(), trees[1].Len(), trees[1].Has(btree.Int(7)))
	})
	define("generic btree", func() *btree.BTreeG[string] { // it holds a function that generic code made
		tree := btree.NewOrderedG[string](2)
		tree.ReplaceOrInsert("m")
		return tree
	}, func(tree *btree.BTreeG[string], log *transcript) {
		log.add(tree.ReplaceOrInsert("a"))
		log.add(tree.DeleteMax())
	})
	define("tree map", func() *treemap.Map {
		m := treemap.NewWithIntComparator()
		for i := range 20 {
			m.Put(i, []int{i})
		}
		return m
	}, func(m *treemap.Map, log *transcript) {
		first, _ := m.Min()
		m.Remove(first)
		m.Values()[0].([]int)[0]++
		log.add(m)
	})
}

func newAttributes() attribute.Set {
	return attribute.NewSet(attribute.String("a", "b"), attribute.IntSlice("c", []int{1, 2}), attribute.StringSlice("d", []string{"e"}))
}
