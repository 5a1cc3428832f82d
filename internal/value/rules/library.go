package rules

import (
	"reflect"
	"slices"
	"strings"
)

// everyType stands for all the types of a package that have no rule of their own.
const everyType = "*"

const (
	modulePath   = "github.com/cloister-go/cloister"
	protobufPath = "google.golang.org/protobuf"
)

// Named returns the rule that the library table has for the type declared as name
// in the given package, or else the zero Rule. It is one step of [Of].
func Named(pkgPath, name string) Rule {
	if rule, ok := library[pkgPath][BaseName(name)]; ok {
		return rule
	}
	if strings.HasPrefix(pkgPath, "crypto/internal/") || strings.HasPrefix(pkgPath, "vendor/golang.org/x/crypto/") {
		return Rule{Local: &localCrypto}
	}
	return library[pkgPath][everyType]
}

var (
	// Nothing that an immutable value refers to changes. A pointer to one is a
	// variable like any other, and is copied. The wire has codecs for some.
	immutable = Rule{Treatment: Assigned, Local: &localMeaning}
	// An interned value is immutable, and pointers to it keep their identity.
	interned = Rule{Treatment: Assigned, Local: &localMeaning, pointer: pointerKept}
	// A symbol is immutable, and its library tells one from another by address. Pointers to it keep
	// their identity. For another process, one that a package variable holds is a [Marker].
	symbol = Rule{pointer: pointerToSymbol}
	// A shared value is assigned although what it refers to may change.
	shared = Rule{Treatment: Assigned, Local: &localShared, ZeroLeaves: true}
	// A handle crosses as the same pointer, and is refused by value.
	handle = Rule{Treatment: Refused, Reason: &handleValue, Local: &localHandle, pointer: pointerKept}
	// A concurrent type is made to be used from anywhere, and other values point to it.
	concurrent = Rule{Treatment: Assigned, Local: &localHandle, pointer: pointerKept}
	reset      = Rule{Treatment: Reset}
	// A lock arrives unlocked as part of a value, and is a handle on its own.
	lock = Rule{Treatment: Reset, pointer: pointerToLock}
	// These coordinate goroutines as a lock does, and are copied by their structure.
	lockLike = Rule{pointer: pointerToLock}
	// A trimmed type does not rely on spare capacity, of which it often has much.
	trimmed = Rule{trimmed: true}
)

// fieldsAre returns a shape that lists each field of a struct, with its kind.
func fieldsAre(want string) func(Type) bool {
	return func(t Type) bool {
		var fields []string
		for _, f := range t.Fields() {
			fields = append(fields, f.Name+" "+f.Type.Kind().String())
		}
		return strings.Join(fields, ", ") == want
	}
}

// resetFields is the rule of a struct with the given fields, of which the named
// ones arrive zero.
func resetFields(fields string, names ...string) Rule {
	return Rule{resetFields: names, trimmed: true, shape: fieldsAre(fields)}
}

// atomicScalar is the rule of a struct that is one integer and empty markers.
func atomicScalar(kind reflect.Kind) Rule {
	return Rule{Treatment: AtomicScalar, pointer: pointerToLock, shape: func(t Type) bool {
		fields := slices.DeleteFunc(t.Fields(), func(f Field) bool { return f.Type.Kind() == reflect.Struct && len(f.Type.Fields()) == 0 })
		return len(fields) == 1 && fields[0].Type.Kind() == kind
	}}
}

// library holds the rules by import path and type name.
var library = map[string]map[string]Rule{
	modulePath + "/transfer": {"Shared": shared, "Moved": shared},

	"bytes": {"Buffer": trimmed, "Reader": trimmed},
	"context": {
		"afterFuncCtx": refuse(&callContext), "backgroundCtx": refuse(&callContext), "cancelCtx": refuse(&callContext),
		"stopCtx": refuse(&callContext), "timerCtx": refuse(&callContext), "todoCtx": refuse(&callContext),
		"valueCtx": refuse(&callContext), "withoutCancelCtx": refuse(&callContext),
	},
	"crypto/cipher":        {"ctr": refuse(&keyStream), "ofb": refuse(&keyStream)},
	"crypto/ecdh":          {"nistCurve": interned, "x25519Curve": interned},
	"crypto/elliptic":      {"CurveParams": interned, "nistCurve": interned},
	"crypto/tls":           {"Conn": refuse(&connection), "QUICConn": refuse(&connection)},
	"crypto/x509":          {"CertPool": refuse(&certPool)},
	"database/sql":         {"DB": refuse(&service), "Stmt": refuse(&service), "Conn": refuse(&connection), "Tx": refuse(&connection), "Rows": refuse(&connection)},
	"embed":                {"FS": immutable},
	"encoding/gob":         {"Encoder": {Local: &localMeaning}}, // it numbers types by this process's registry
	"expvar":               {"Float": lockLike, "Int": lockLike},
	"go/types":             {"Basic": interned, "Package": refuse(&typeChecker), "Scope": refuse(&typeChecker), "object": refuse(&typeChecker)},
	"hash/maphash":         {everyType: {Local: &localMeaning}},
	"image/color":          {"modelFunc": interned},
	"internal/godebug":     {"Setting": interned},
	"internal/poll":        {"FD": refuse(&openFile)},
	"internal/runtime/sys": {"NotInHeap": refuse(&runtimeState)},
	"internal/abi":         {everyType: interned},
	"internal/sync":        {"Mutex": reset},
	"iter":                 {"coro": refuse(&iterator)}, // it is declared empty, and stands for the runtime's
	"log/slog":             {"Logger": concurrent, "LevelVar": lockLike, "Value": {Treatment: LogValue, shape: fieldsAre("_ array, num uint64, any interface")}},
	"math/big":             {everyType: trimmed},
	"net": {
		"IPConn": refuse(&connection), "TCPConn": refuse(&connection), "TCPListener": refuse(&connection),
		"UDPConn": refuse(&connection), "UnixConn": refuse(&connection), "UnixListener": refuse(&connection),
		"netFD": refuse(&connection), "pipe": refuse(&connection),
	},
	"net/http":  {"Server": refuse(&service), "Transport": refuse(&service), "contextKey": interned},
	"net/netip": {"Addr": immutable},
	"os":        {"File": refuse(&openFile), "Root": refuse(&openFile), "file": refuse(&openFile), "Process": refuse(&process)},
	"reflect": {
		"rtype": interned,
		"Value": refuse(&reflectValue),
	},
	"runtime": {
		"Func": interned, "Frame": immutable,
		"Cleanup": refuse(&runtimeState), "Frames": refuse(&runtimeState), "Pinner": refuse(&runtimeState),
	},
	"runtime/cgo":   {"Handle": refuse(&runtimeState)},
	"runtime/trace": {"FlightRecorder": refuse(&runtimeState), "Region": refuse(&runtimeState), "Task": refuse(&runtimeState)},
	"strings":       {"Builder": resetFields("addr ptr, buf slice", "addr")},
	"sync": {
		"Mutex": lock, "RWMutex": lock, "WaitGroup": lock, "rlocker": lock,
		"Cond": resetFields("noCopy struct, L interface, notify struct, checker uintptr", "notify", "checker"),
		"Map":  {Treatment: SyncMap},
		"Pool": resetFields("noCopy struct, local unsafe.Pointer, localSize uintptr, victim unsafe.Pointer, victimSize uintptr, New func",
			"local", "localSize", "victim", "victimSize"),
	},
	"sync/atomic": {
		"Bool": atomicScalar(reflect.Uint32), "Int32": atomicScalar(reflect.Int32), "Int64": atomicScalar(reflect.Int64),
		"Uint32": atomicScalar(reflect.Uint32), "Uint64": atomicScalar(reflect.Uint64), "Uintptr": atomicScalar(reflect.Uintptr),
		"Pointer": {Treatment: AtomicPointer, shape: fieldsAre("_ array, _ struct, v unsafe.Pointer")},
		"Value":   {Treatment: AtomicValue},
	},
	"time":   {"Time": immutable, "Location": interned, "Ticker": refuse(&timer), "Timer": refuse(&timer)},
	"unique": {"Handle": immutable},
	"weak":   {"Pointer": {Treatment: WeakPointer, shape: fieldsAre("_ array, u unsafe.Pointer")}},

	"github.com/asynkron/protoactor-go/actor": {"PID": handle},
	"github.com/dop251/goja":                  {"Symbol": symbol},
	"github.com/zclconf/go-cty/cty":           {"capsuleType": symbol},
	"github.com/go-playground/validator/v10":  {"Validate": concurrent}, // each of its errors points to it
	"github.com/prometheus/client_golang/prometheus": { // nothing would ever read a copy of a metric
		"counter": concurrent, "gauge": concurrent, "histogram": concurrent, "summary": concurrent, "noObjectivesSummary": concurrent,
		"CounterVec": concurrent, "GaugeVec": concurrent, "HistogramVec": concurrent, "SummaryVec": concurrent, "Registry": concurrent,
	},
	"github.com/tidwall/btree": {"BTreeG": {Local: &localSerials}, "Map": {Local: &localSerials}},
	"go.starlark.net/starlark": {"hashtable": {Local: &localHashes}},
	"go.uber.org/atomic": {
		"Bool": lockLike, "Duration": lockLike, "Float32": lockLike, "Float64": lockLike,
		"Int32": lockLike, "Int64": lockLike, "Uint32": lockLike, "Uint64": lockLike, "Uintptr": lockLike,
	},
	"golang.org/x/sync/errgroup":     {"Group": lockLike},
	"golang.org/x/sync/semaphore":    {"Weighted": lockLike},
	"golang.org/x/sync/singleflight": {"Group": reset}, // nobody would finish the copy's calls
	"golang.org/x/time/rate":         {"Limiter": lockLike},

	protobufPath + "/internal/filedesc": {everyType: interned},
	protobufPath + "/internal/impl": {
		"MessageState": reset,
		"EnumInfo":     interned, "ExtensionInfo": interned, "MessageInfo": interned,
		"ExtensionField": refuse(&protoReflection), "messageReflectWrapper": refuse(&protoReflection), "messageState": refuse(&protoReflection),
	},
	protobufPath + "/reflect/protoreflect": {"Value": refuse(&protoReflection), "MapKey": refuse(&protoReflection)},
	protobufPath + "/types/dynamicpb":      {"Message": refuse(&protoReflection)},
}
