package survey_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"
	"github.com/dop251/goja"
	"github.com/go-playground/validator/v10"
	"github.com/hashicorp/go-multierror"
	"github.com/jackc/pgx/v5/pgconn"
	pkgerrors "github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"
	"go.uber.org/multierr"
	"go.yaml.in/yaml/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/cloister-go/cloister/transfer"
)

// Sentinels, made in the ways that libraries offer.
var (
	errWithStack = pkgerrors.New("with a stack")
	errWrapped   = pkgerrors.Wrap(io.ErrNoProgress, "wrapped")
	errStatus    = status.Error(codes.NotFound, "no such row")
	errSeveral   = multierr.Combine(io.ErrShortWrite, io.ErrShortBuffer)
	errExported  = &multierror.Error{Errors: []error{io.ErrClosedPipe}}

	sentinels = []error{errWithStack, errWrapped, errStatus, errSeveral, errExported, io.EOF, semver.ErrInvalidSemVer, proto.Error}
)

// A failure is an error of a library's type.
type failure struct {
	build func() error
	// use is as for a sample. It is nil if the error may arrive as a stand-in, which
	// has only its text and its chain.
	use func(error, *transcript)
}

var failures = map[string]failure{
	"pkg/errors": {func() error { return pkgerrors.Wrapf(errWithStack, "row %d", 7) }, func(err error, log *transcript) {
		log.add(pkgerrors.Cause(err) == errWithStack) //nolint:errorlint // identity is the point
		log.add(strings.Contains(fmt.Sprintf("%+v", err), "errors_test.go"))
	}},
	"gRPC status": {func() error {
		return fmt.Errorf("call: %w", must(status.New(codes.Aborted, "try again").WithDetails(wrapperspb.Int32(-5))).Err())
	}, func(err error, log *transcript) {
		s, ok := status.FromError(err)
		log.add(ok, s.Code(), s.Message(), s.Details()[0].(*wrapperspb.Int32Value).GetValue())
	}},
	"go-multierror": {func() error { return multierror.Append(io.EOF, errStatus) }, func(err error, log *transcript) {
		log.add(multierror.Append(as[*multierror.Error](err), errWithStack))
	}},
	"multierr": {func() error { return multierr.Append(multierr.Combine(io.EOF, errWithStack), errStatus) }, func(err error, log *transcript) {
		log.add(multierr.Errors(err), multierr.Append(err, io.ErrNoProgress))
	}},
	"pgconn": {func() error {
		return pkgerrors.WithStack(&pgconn.PgError{Severity: "ERROR", Code: "23505", Message: "duplicate key"})
	}, func(err error, log *transcript) {
		log.add(as[*pgconn.PgError](err).SQLState())
		as[*pgconn.PgError](err).Code = "changed"
	}},
	"yaml": {func() error { return yaml.Unmarshal([]byte("[a, b]"), new([]int)) }, func(err error, log *transcript) {
		log.add(as[*yaml.TypeError](err).Errors)
		clear(as[*yaml.TypeError](err).Errors)
	}},
	"cty": {func() error { return cty.GetAttrPath("ports").IndexInt(-5).NewError(io.EOF) }, func(err error, log *transcript) {
		path := as[cty.PathError](err).Path
		log.add(path.Equals(cty.GetAttrPath("ports").IndexInt(-5)))
		clear(path)
	}},
	"protobuf": {func() error { return proto.Unmarshal([]byte{0xff}, new(wrapperspb.Int32Value)) }, func(err error, log *transcript) {
		log.add(errors.Is(err, proto.Error))
	}},
	"validator": {func() error {
		return validator.New().Struct(struct {
			Email string `validate:"email"`
			Ages  []int  `validate:"dive,min=0"`
		}{"nobody", []int{-5}})
	}, func(err error, log *transcript) {
		for _, field := range as[validator.ValidationErrors](err) {
			log.add(field.Namespace(), field.Tag(), field.Param(), field.Value(), field.Type())
		}
	}},
	"goja exception":    {build: func() error { return runScript(goja.New(), `throw new TypeError("boom")`) }},
	"goja syntax error": {build: func() error { _, err := goja.Compile("a.js", "let = = 1", true); return err }},
	"goja, around a Go error": {build: func() error {
		vm := goja.New()
		must(0, vm.Set("read", func() error { return errWithStack }))
		return errors.Join(io.EOF, runScript(vm, "read()"))
	}},
}

func fail(_ context.Context, name string) (int, error) { return 0, failures[name].build() }

func as[E error](err error) E {
	target, ok := errors.AsType[E](err)
	if !ok {
		panic(fmt.Sprintf("no %T in the chain of this %T", target, err))
	}
	return target
}

func runScript(vm *goja.Runtime, source string) error {
	_, err := vm.RunString(source)
	return err
}

func (f failure) transcript(err error) string {
	return record(func(log *transcript) {
		log.add(err)
		for _, sentinel := range sentinels {
			log.add(errors.Is(err, sentinel))
		}
		if f.use != nil {
			f.use(err, log)
		}
	})
}

func TestErrorsWorkLikeTheirOriginals(t *testing.T) {
	pool := newThreads(t)
	for name, f := range failures {
		t.Run(name, func(t *testing.T) {
			want, original := f.transcript(f.build()), f.build()
			require.NotContains(t, want, "panic:")
			copied, err := transfer.Copy(original)
			require.NoError(t, err)
			assert.Equal(t, want, f.transcript(copied), "a copy")
			assert.Equal(t, want, f.transcript(original), "the original, after its copy was used")
			_, returned := run(t, pool, fail, name)
			assert.Equal(t, want, f.transcript(returned), "a task's error")
		})
	}
}

func TestErrorsKeepTheirTextAcrossProcesses(t *testing.T) {
	pool := newProcesses(t)
	for name, f := range failures {
		_, err := run(t, pool, fail, name)
		assert.EqualError(t, err, f.build().Error(), name)
		assert.Equal(t, errors.Is(f.build(), io.EOF), errors.Is(err, io.EOF), name)
	}
}

func TestSentinelsKeepTheirIdentity(t *testing.T) {
	for _, sentinel := range sentinels {
		assert.True(t, must(transfer.Copy(sentinel)) == sentinel, sentinel) //nolint:errorlint // identity is the point
		assert.ErrorIs(t, must(transfer.Copy(pkgerrors.Wrap(sentinel, "outer"))), sentinel)
	}
}

// The text of a goja exception comes from running JavaScript in the runtime that threw it.
func TestScriptErrorDoesNotReachItsRuntime(t *testing.T) {
	vm := goja.New()
	copied := must(transfer.Copy(runScript(vm, `var calls = 0; throw {toString() { calls++; return "boom" }}`)))
	before := vm.Get("calls").ToInteger()
	assert.ErrorContains(t, copied, "boom")
	assert.Equal(t, before, vm.Get("calls").ToInteger())
}
