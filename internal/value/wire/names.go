package wire

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/rules"
)

// builtinTypes are written as their position, so the list only ever grows at
// its end. Other types are written as a name and a fingerprint.
var builtinTypes = slices.Concat(
	family[string](), family[float64](), family[bool](), family[int](), family[any](), family[byte](),
	family[int8](), family[int16](), family[int32](), family[int64](),
	family[uint](), family[uint16](), family[uint32](), family[uint64](), family[uintptr](),
	family[float32](), family[complex64](), family[complex128](),
	family[[]byte](), family[[]string](), family[map[string]any](), family[error](), family[struct{}](),
	family[time.Time](), family[time.Duration](), family[slog.Attr](),
)

func family[T any]() []reflect.Type {
	return []reflect.Type{reflect.TypeFor[T](), reflect.TypeFor[[]T](), reflect.TypeFor[map[string]T](), reflect.TypeFor[*T]()}
}

// spellType writes a name and a fingerprint. For the same program it can do with an
// empty name and the type's place.
func (e *encoder) spellType(t *wireType) {
	if e.format.SameProgram && hasPlace(t.Go) {
		e.string("")
		e.placeType(t.Go)
		return
	}
	if e.format.learning {
		announce(t.Go)
	}
	fingerprint := t.fingerprint()
	e.string(fullName(t.Go))
	e.buf = append(e.buf, fingerprint[:]...)
}

func (d *decoder) spelledType() *wireType {
	if name := d.bytes(); len(name) > 0 {
		return knownTypes.find(name, [16]byte(d.take(16)))
	}
	return plans.Of(d.placedType())
}

// fullName is t.String with the whole import path of a named type, or of one that t points to.
func fullName(t reflect.Type) string {
	if t.Kind() == reflect.Pointer && t.Name() == "" {
		return "*" + fullName(t.Elem())
	}
	if t.PkgPath() != "" {
		return t.PkgPath() + "." + t.Name()
	}
	return t.String()
}

// Learn makes every type that an interface holds anywhere in sample decodable, as [For]
// does for a type that can be named. It fails if sample cannot be sent.
func Learn(sample any) error {
	_, err := Format{Limit: math.MaxInt, learning: true}.Append(nil, &sample)
	return err
}

// KnowTypesOf makes the dynamic types of the samples decodable inside
// interfaces, as [For] does. It serves types that cannot be named.
func KnowTypesOf(samples ...any) {
	for _, sample := range samples {
		if sample != nil {
			knownTypes.add(reflect.TypeOf(sample))
		}
	}
}

func init() {
	knownTypes.pending = slices.Clone(builtinTypes)
	KnowTypesOf(io.EOF, errors.Join(io.EOF), fmt.Errorf("%w", io.EOF), fmt.Errorf("%w%w", io.EOF, io.EOF),
		time.UTC, timeType)
}

var knownTypes = typeDirectory{byName: map[string][]reflect.Type{}}

// A typeDirectory holds the types that a message may name. Types are analysed
// at the first look-up, so adding them costs a program's start nothing.
type typeDirectory struct {
	mu      sync.Mutex
	pending []reflect.Type
	byName  map[string][]reflect.Type
}

func (dir *typeDirectory) add(t reflect.Type) {
	dir.mu.Lock()
	defer dir.mu.Unlock()
	dir.pending = append(dir.pending, t)
}

func (dir *typeDirectory) named(name []byte) []reflect.Type {
	dir.mu.Lock()
	defer dir.mu.Unlock()
	for len(dir.pending) > 0 {
		last := len(dir.pending) - 1
		t := dir.pending[last]
		dir.pending = dir.pending[:last]
		if name := fullName(t); !slices.Contains(dir.byName[name], t) {
			dir.byName[name] = append(dir.byName[name], t)
			dir.pending = append(dir.pending, plans.Of(t).mentions()...)
		}
	}
	return dir.byName[string(name)]
}

// find returns the one known type with the given name and fingerprint.
func (dir *typeDirectory) find(name []byte, fingerprint [16]byte) *wireType {
	var found *wireType
	candidates := dir.named(name)
	for _, candidate := range candidates {
		if t := plans.Of(candidate); t.fingerprint() == fingerprint {
			if found != nil {
				undecodable("a value of type %.200q: two types here have that name and structure; "+
					"rename one, and call remote.RegisterType for it on both sides", name)
			}
			found = t
		}
	}
	switch {
	case len(candidates) == 0:
		undecodable("a value of type %.200q, which this process does not know; "+
			"call remote.RegisterType for it here, or remote.RegisterTypesIn with a value that holds it", name)
	case found == nil:
		undecodable("a value of type %.200q, which this process defines differently; "+
			"build both sides with one definition, and call remote.RegisterType for it on both sides", name)
	}
	return found
}

// mentions returns the types that become known along with t.
func (t *wireType) mentions() []reflect.Type {
	var types []reflect.Type
	if t.Go.Name() != "" {
		types = append(types, reflect.PointerTo(t.Go))
	}
	for _, part := range []*wireType{t.key, t.elem} {
		if part != nil {
			types = append(types, part.Go)
		}
	}
	for _, f := range t.fields {
		types = append(types, f.typ.Go)
	}
	if len(t.fields) > 0 && rules.IsProtoMessage(rules.Reflect(t.Go)) {
		types = append(types, oneofWrappers(t.Go)...)
	}
	return types
}

// oneofWrappers returns the types that the oneof fields of a generated protobuf
// message can hold. No field mentions them, but the message's type lists them.
func oneofWrappers(message reflect.Type) (types []reflect.Type) {
	defer func() { _ = recover() }() // it only resembles a message, and has none
	reflected := reflect.New(message).MethodByName("ProtoReflect").Call(nil)[0]
	info := reflected.MethodByName("Type").Call(nil)[0].Elem().Elem()
	for _, wrapper := range info.FieldByName("OneofWrappers").Interface().([]any) {
		types = append(types, reflect.TypeOf(wrapper))
	}
	return types
}

// wireVersion is part of every fingerprint. It changes with the format.
const wireVersion = 2

func fingerprintOf(t reflect.Type) [16]byte {
	d := typeDescription{seen: map[reflect.Type]int{}}
	d.text = binary.NativeEndian.AppendUint16(nil, wireVersion<<8|uint16(layout.WordSize))
	d.describe(t)
	sum := sha256.Sum256(d.text)
	return [16]byte(sum[:])
}

// A typeDescription spells out a type and all that it mentions.
type typeDescription struct {
	text []byte
	seen map[reflect.Type]int
}

func (d *typeDescription) say(words ...any) { d.text = fmt.Appendln(d.text, words...) }

func (d *typeDescription) describe(t reflect.Type) {
	if number, ok := d.seen[t]; ok {
		d.say("again", number)
		return
	}
	d.seen[t] = len(d.seen)
	d.say(t.Kind(), t.PkgPath(), t.Name())
	if isActorHandle(t) {
		d.say(t.Elem().Name()) // its insides never cross
		return
	}
	if t.PkgPath() == "syscall" {
		d.say(runtime.GOOS) // an error or signal number means something else on another system
	}
	if rules.Of(rules.Reflect(t)).Treatment == rules.Method {
		d.say("copies itself")
	}
	// The insides of these library types never cross, and vary between builds.
	switch rules.Named(t.PkgPath(), t.Name()).Treatment {
	case rules.Structural:
		d.structure(t)
	case rules.AtomicPointer, rules.WeakPointer:
		d.describe(rules.Mentioned(t))
	default:
	}
}

func (d *typeDescription) structure(t reflect.Type) {
	switch t.Kind() {
	case reflect.Struct:
		d.say(t.NumField())
		for f := range t.Fields() {
			if d.say(f.Name, f.Anonymous); !isResetField(t, f) {
				d.describe(f.Type)
			}
		}
	case reflect.Array:
		d.say(t.Len())
		d.describe(t.Elem())
	case reflect.Map:
		d.describe(t.Key())
		d.describe(t.Elem())
	case reflect.Pointer, reflect.Slice:
		d.describe(t.Elem())
	case reflect.Interface, reflect.Func, reflect.Chan:
		d.say(t.String())
	default:
	}
}
