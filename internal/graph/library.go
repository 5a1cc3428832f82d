package graph

// everyType stands for all the types of a package that have no rule of their own.
const everyType = "*"

const (
	modulePath   = "github.com/cloister-go/cloister"
	protobufPath = "google.golang.org/protobuf"
)

var (
	immutable    = Rule{Treatment: Immutable}
	interned     = Rule{Treatment: Interned}
	shared       = Rule{Treatment: Shared}
	reset        = Rule{Treatment: Reset}
	atomicScalar = Rule{Treatment: AtomicScalar}

	fileRule = refuse("an open file belongs to the operating system and has one position and one lifetime",
		"send its name and open it on the other side, or hand it over with transfer.Move")
	connectionRule = refuse("a connection or listener has one peer and one lifetime",
		"send the address and connect on the other side, or hand it over with transfer.Move")
	contextRule = refuse("a context is tied to the call that made it",
		"use the context that the receiving function is given, and send the values it needs as data")
	timerRule = refuse("a timer lives inside the runtime",
		"send the duration or the deadline, and start a timer on the other side")
	processRule = refuse("it controls a process of the operating system",
		"send the process ID, or hand it over with transfer.Move")
	serviceRule = refuse("it owns connections or goroutines, and is meant to be used by many goroutines at once",
		"wrap it with transfer.Share, or call transfer.ShareType for its type")
	runtimeRule = refuse("it refers to state inside the runtime",
		"keep it on this side, or hand it over with transfer.Move")
	keyStreamRule = refuse("it keeps its key stream in the spare capacity of a slice",
		"send the key and the IV, or hand it over with transfer.Move")
	typeCheckerRule = refuse("go/types compares its objects by address, with package-level ones among them",
		"wrap it with transfer.Share once type checking has finished")
	protoReflectRule = refuse("protobuf extensions, dynamic messages and reflection values hide their contents behind unsafe pointers",
		"send the generated message if it has no extensions, or else the bytes from proto.Marshal")
)

func resetFields(names ...string) Rule { return Rule{ResetFields: names} }

// library holds the rules by import path and type name.
var library = map[string]map[string]Rule{
	modulePath + "/transfer": {"Shared": shared, "Moved": shared},

	"context": {
		"afterFuncCtx": contextRule, "backgroundCtx": contextRule, "cancelCtx": contextRule,
		"stopCtx": contextRule, "timerCtx": contextRule, "todoCtx": contextRule,
		"valueCtx": contextRule, "withoutCancelCtx": contextRule,
	},
	"crypto/cipher":        {"ctr": keyStreamRule, "ofb": keyStreamRule},
	"crypto/ecdh":          {"nistCurve": interned, "x25519Curve": interned},
	"crypto/elliptic":      {"CurveParams": interned, "nistCurve": interned},
	"crypto/tls":           {"Conn": connectionRule, "QUICConn": connectionRule},
	"crypto/x509":          {"CertPool": refuse("it loads its certificates through closures", "wrap it with transfer.Share once it is complete")},
	"database/sql":         {"DB": serviceRule, "Stmt": serviceRule, "Conn": connectionRule, "Tx": connectionRule, "Rows": connectionRule},
	"embed":                {"FS": immutable},
	"go/types":             {"Basic": interned, "Package": typeCheckerRule, "Scope": typeCheckerRule, "object": typeCheckerRule},
	"image/color":          {"modelFunc": interned},
	"internal/godebug":     {"Setting": interned},
	"internal/poll":        {"FD": fileRule},
	"internal/runtime/sys": {"NotInHeap": runtimeRule},
	"internal/abi":         {everyType: interned},
	"internal/sync":        {"Mutex": reset},
	"log/slog":             {"Value": {Treatment: LogValue}},
	"net": {
		"IPConn": connectionRule, "TCPConn": connectionRule, "TCPListener": connectionRule,
		"UDPConn": connectionRule, "UnixConn": connectionRule, "UnixListener": connectionRule,
		"netFD": connectionRule, "pipe": connectionRule,
	},
	"net/http":  {"Server": serviceRule, "Transport": serviceRule, "contextKey": interned},
	"net/netip": {"Addr": immutable},
	"os":        {"File": fileRule, "Root": fileRule, "file": fileRule, "Process": processRule},
	"reflect": {
		"rtype": interned,
		"Value": refuse("it may refer to any memory of the sender", "send the result of its Interface method"),
	},
	"runtime": {
		"Func": interned, "Frame": immutable,
		"Cleanup": runtimeRule, "Frames": runtimeRule, "Pinner": runtimeRule,
	},
	"runtime/cgo":   {"Handle": runtimeRule},
	"runtime/trace": {"FlightRecorder": runtimeRule, "Region": runtimeRule, "Task": runtimeRule},
	"strings":       {"Builder": resetFields("addr")},
	"sync": {
		"Mutex": reset, "RWMutex": reset, "WaitGroup": reset,
		"Cond": resetFields("notify", "checker"),
		"Map":  {Treatment: SyncMap},
		"Pool": resetFields("local", "localSize", "victim", "victimSize"),
	},
	"sync/atomic": {
		"Bool": atomicScalar, "Int32": atomicScalar, "Int64": atomicScalar,
		"Uint32": atomicScalar, "Uint64": atomicScalar, "Uintptr": atomicScalar,
		"Pointer": {Treatment: AtomicPointer},
		"Value":   {Treatment: AtomicValue},
	},
	"time":   {"Time": immutable, "Location": interned, "Ticker": timerRule, "Timer": timerRule},
	"unique": {"Handle": immutable},
	"weak":   {"Pointer": {Treatment: WeakPointer}},

	"github.com/asynkron/protoactor-go/actor": {"PID": {Treatment: ByHandle}},

	protobufPath + "/internal/filedesc": {everyType: interned},
	protobufPath + "/internal/impl": {
		"MessageState": reset,
		"EnumInfo":     interned, "ExtensionInfo": interned, "MessageInfo": interned,
		"ExtensionField": protoReflectRule, "messageReflectWrapper": protoReflectRule, "messageState": protoReflectRule,
	},
	protobufPath + "/reflect/protoreflect": {"Value": protoReflectRule, "MapKey": protoReflectRule},
	protobufPath + "/types/dynamicpb":      {"Message": protoReflectRule},
}
