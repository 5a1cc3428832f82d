package transport

import (
	"cmp"
	"fmt"

	"github.com/cloister-go/cloister/internal/value/wire"
	"github.com/cloister-go/cloister/supervision"
)

// maxTextSize bounds each text of a panic.
const maxTextSize = 256 << 10

// EncodeError returns the kind and the payload of the outcome of a task that failed with err.
func EncodeError(format wire.Format, err error) (Kind, []byte) {
	ex, ok := err.(*supervision.RemoteException) //nolint:errorlint // a wrapped one is an ordinary error
	if !ok {
		return Failed, format.AppendError(nil, err)
	}
	var buf []byte
	for _, text := range []string{ex.RemoteClass(), ex.RemoteMessage(), ex.RemoteStack(), ex.Actor(), ex.MessageType()} {
		buf = AppendString(buf, text[:min(len(text), maxTextSize)])
	}
	buf, _ = format.Append(buf, new(ex.RemoteValue())) // one that cannot cross is left out
	return Panicked, buf
}

// DecodeError is the inverse of EncodeError. It never returns nil.
func DecodeError(format wire.Format, kind Kind, payload []byte) error {
	if kind == Panicked {
		fields := Fields{Rest: payload}
		class, message, stack := fields.Bytes(), fields.Bytes(), fields.Bytes()
		actor, messageType := fields.Bytes(), fields.Bytes()
		var value any
		if format.Decode(fields.Rest, &value) != nil {
			value = nil
		}
		return supervision.NewRemoteException(string(class), string(message), string(stack), value).WithOrigin(string(actor), string(messageType))
	}
	err, malformed := format.DecodeError(payload)
	if malformed != nil || err == nil {
		return fmt.Errorf("cloister: the peer reported a failure, and its error cannot be read: %w", cmp.Or(malformed, ErrProtocol))
	}
	return err
}
