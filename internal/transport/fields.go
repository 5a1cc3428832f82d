package transport

import "google.golang.org/protobuf/encoding/protowire"

// Fields takes varints and strings off the body of a record. After a fault it yields
// zeros.
type Fields struct {
	Rest []byte
	bad  bool
}

// AppendNumber appends what [Fields.Number] reads.
func AppendNumber(buf []byte, n uint64) []byte { return protowire.AppendVarint(buf, n) }

// AppendString appends what [Fields.Bytes] reads.
func AppendString(buf []byte, s string) []byte { return protowire.AppendString(buf, s) }

// Number returns the next field.
func (f *Fields) Number() uint64 {
	v, n := protowire.ConsumeVarint(f.Rest)
	f.skip(n)
	return v
}

// Bytes returns the next field, as a part of the body.
func (f *Fields) Bytes() []byte {
	v, n := protowire.ConsumeBytes(f.Rest)
	f.skip(n)
	return v
}

func (f *Fields) skip(n int) {
	if n < 0 {
		f.Rest, f.bad = nil, true
	} else {
		f.Rest = f.Rest[n:]
	}
}

// Err returns ErrProtocol if a field was missing or malformed.
func (f *Fields) Err() error {
	if f.bad {
		return ErrProtocol
	}
	return nil
}
