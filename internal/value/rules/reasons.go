package rules

// Refusals that follow from the shape of a type.
var (
	channel = Reason{
		Why:  "a Go channel would pass values between the two sides without copying them",
		Ways: ByChannel | ByShare,
	}
	unsafePointer = Reason{
		Why:     "the size and type of what it points to are unknown",
		Instead: "use a typed pointer",
		Ways:    ByCopyMethod | ByShare,
	}
	cPointer = Reason{
		Why:     "it points to C memory, whose extent and owner are unknown",
		Instead: "copy the data into a Go value",
		Ways:    ByMove,
	}
	handleValue = Reason{
		Why:     "it is a handle, which works only through its original pointer",
		Instead: "send the pointer instead of the value",
	}
	methodSignature = Reason{
		Why:     "its TransferCopy method has the wrong signature",
		Instead: "declare it as func (src *T) TransferCopy(dst *T, s *transfer.Scope) error",
	}
	changedLayout = Reason{
		Why:     "its private fields are not those that this version of Cloister knows how to copy",
		Instead: "upgrade Cloister, send the data that it holds",
		Ways:    ByShare | ByMove,
	}
)

// Refusals of library types.
var (
	openFile = Reason{
		Why:     "an open file belongs to the operating system and has one position and one lifetime",
		Instead: "send its name and open it on the other side",
		Ways:    ByMove,
	}
	connection = Reason{
		Why:     "a connection or listener has one peer and one lifetime",
		Instead: "send the address and connect on the other side",
		Ways:    ByMove,
	}
	callContext = Reason{
		Why:     "a context is tied to the call that made it",
		Instead: "use the context that the receiving function is given, and send the values it needs as data",
	}
	timer = Reason{
		Why:     "a timer lives inside the runtime",
		Instead: "send the duration or the deadline, and start a timer on the other side",
	}
	process = Reason{
		Why:     "it controls a process of the operating system",
		Instead: "send the process ID",
		Ways:    ByMove,
	}
	service = Reason{
		Why:  "it owns connections or goroutines, and is meant to be used by many goroutines at once",
		Ways: ByShare | ByShareType,
	}
	iterator = Reason{
		Why:     "an iter.Pull iterator is a goroutine that is stopped half-way",
		Instead: "pull from it on this side and send the items, or call iter.Pull on the other side",
	}
	runtimeState = Reason{
		Why:     "it refers to state inside the runtime",
		Instead: "keep it on this side",
		Ways:    ByMove,
	}
	keyStream = Reason{
		Why:     "it keeps its key stream in the spare capacity of a slice",
		Instead: "send the key and the IV",
		Ways:    ByMove,
	}
	typeChecker = Reason{
		Why:  "go/types compares its objects by address, with package-level ones among them",
		Ways: ByShareWhenComplete,
	}
	certPool = Reason{
		Why:  "it loads its certificates through closures",
		Ways: ByShareWhenComplete,
	}
	reflectValue = Reason{
		Why:     "it may refer to any memory of the sender",
		Instead: "send the result of its Interface method",
	}
	protoReflection = Reason{
		Why:     "protobuf extensions, dynamic messages and reflection values hide their contents behind unsafe pointers",
		Instead: "send the generated message if it has no extensions, or else the bytes from proto.Marshal",
		OfWhole: true,
	}
)

// Refusals between processes that depend on a value, and not on its type alone.
var (
	LocalLock = Reason{
		Why:     "a lock, WaitGroup or atomic number on its own is a handle, which works only inside this process",
		Instead: "keep it on this side, and return what it would count or guard as the task's result",
	}
	LocalMarker = Reason{
		Why:     "its library compares it with a package variable, which another process does not share",
		Instead: "send the value in its marshalled form",
	}
)

// Refusals of what crosses between threads but not between processes.
var (
	localShared = Reason{
		Why:     "it is shared or moved instead of copied, and another process cannot reach this one's memory",
		Instead: "send the data itself, or make it on the other side",
	}
	localHandle = Reason{
		Why:     "it is a handle, which works only inside this process",
		Instead: "keep it on this side, and send the data that the task needs",
	}
	localMoved = Reason{
		Why:     "it can move to another thread, but not to another process",
		Instead: "keep it on this side, and return the value as the task's result",
	}
	localFunc = Reason{
		Why:     "a function cannot leave its process",
		Instead: "send a name or data that selects the function on the other side",
	}
	localChannel = Reason{
		Why:     "a Go channel cannot leave its process",
		Instead: "send the values as arguments and results",
	}
	localAddress = Reason{
		Why:     "it points to memory of unknown type, which cannot leave its process",
		Instead: "copy the data into a Go value",
	}
	localMeaning = Reason{
		Why:     "it has a meaning only inside this process",
		Instead: "send a name or a description, and look it up on the other side",
	}
	localSerials = Reason{
		Why:     "it tells its own nodes from its snapshots' by numbers that each process counts for itself, so a write could show in both",
		Instead: "send its contents as plain Go values, and build it on the other side",
	}
	localHashes = Reason{
		Why:     "it stores hashes that are different in each process, so its keys would not be found",
		Instead: "send its contents as plain Go values, and build it on the other side",
	}
	localMethod = Reason{
		Why:     "its TransferCopy method makes copies for this process only",
		Instead: "declare MarshalBinary and UnmarshalBinary methods on the type too, or send its data in a plain struct",
	}
	localWeakMap = Reason{
		Why:     "a WeakMap is tied to this process's garbage collector",
		Instead: "send its entries in an ordinary map",
	}
	localCrypto = Reason{
		Why:     "its state depends on the machine, and is used without bounds checks",
		Instead: "send the key or the state in its marshalled form",
	}
)
