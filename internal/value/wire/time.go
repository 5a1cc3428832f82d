package wire

import (
	"cmp"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/image"
	"github.com/cloister-go/cloister/internal/value/walk"
)

// How a time zone is written. Fixed, local and named ones are followed by the abbreviation
// and the offset in force, which the receiver's zone of that name must confirm.
const (
	zoneNil = iota
	zoneUTC
	zoneFixed
	zoneLocal
	zoneNamed // and then its name
	zoneHeld  // the package variables that hold it, and then the zone as fixed or named
)

// heldZones finds the zones that package variables hold. Libraries compare with those: a TOML
// decoder, for one, marks a date that has no time by giving it a zone of its own.
var heldZones image.Finder

func putTime(e *encoder, _ *wireType, src unsafe.Pointer) {
	t := *(*time.Time)(src)
	e.int(t.Unix())
	e.count(t.Nanosecond())
	e.zone(t)
}

func getTime(d *decoder, _ *wireType, dst unsafe.Pointer) {
	seconds, nanoseconds := d.int(), d.count()
	t := time.Unix(seconds, int64(nanoseconds))
	zone, _ := d.zone(t)
	if zone == nil || nanoseconds >= int(time.Second) {
		malformed("a time is invalid")
	}
	*(*time.Time)(dst) = t.In(zone)
}

// zoneProbe is the instant at which two sides compare a *time.Location.
var zoneProbe = time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)

func putLocation(e *encoder, _ *wireType, src unsafe.Pointer) {
	if zone := *(**time.Location)(src); zone != nil {
		e.zone(zoneProbe.In(zone))
	} else {
		e.byte(zoneNil)
	}
}

func getLocation(d *decoder, _ *wireType, dst unsafe.Pointer) {
	zone, missing := d.zone(zoneProbe)
	if missing != "" {
		undecodable("the time zone %.100q, which is missing or different here; "+
			"send a zone from time.LoadLocation, and import time/tzdata on both sides", missing)
	}
	*(**time.Location)(dst) = zone
}

func (e *encoder) zone(t time.Time) {
	zone := t.Location()
	if zone == time.UTC {
		e.byte(zoneUTC)
		return
	}
	abbreviation, offset := t.Zone()
	kind := byte(zoneLocal)
	if zone != time.Local {
		kind = zoneNamed
		if start, end := t.ZoneBounds(); start.IsZero() && end.IsZero() && zone.String() == abbreviation {
			kind = zoneFixed
		}
		if p := unsafe.Pointer(zone); e.format.SameProgram && heldZones.Held(p) {
			e.byte(zoneHeld)
			e.variables(image.Refs(p))
		}
	}
	e.byte(kind)
	e.string(abbreviation)
	e.int(int64(offset))
	if kind == zoneNamed {
		e.string(zone.String())
	}
}

// zone returns a zone in which t reads as it did at the sender. If that has to
// be a fixed one in place of a zone with rules, missing is the latter's name.
func (d *decoder) zone(t time.Time) (zone *time.Location, missing string) {
	kind := d.byte()
	if kind != zoneHeld {
		return d.zoneOfKind(kind, t)
	}
	held := (*time.Location)(d.variable(func(unsafe.Pointer) bool { return true }))
	zone, missing = d.zoneOfKind(d.byte(), t)
	if held != nil && zone != nil && held.String() == cmp.Or(missing, zone.String()) && zoneAt(t, held) == zoneAt(t, zone) {
		return held, ""
	}
	return zone, missing
}

// zoneAt returns how zone reads at the instant t.
func zoneAt(t time.Time, zone *time.Location) fixedZone {
	abbreviation, offset := t.In(zone).Zone()
	return fixedZone{abbreviation, offset}
}

func (d *decoder) zoneOfKind(kind byte, t time.Time) (zone *time.Location, missing string) {
	switch {
	case kind == zoneNil:
		return nil, ""
	case kind == zoneUTC:
		return time.UTC, ""
	case kind > zoneNamed:
		malformed("a time zone is invalid")
	}
	abbreviation, offset := d.bytes(), int(d.int())
	switch kind {
	case zoneLocal:
		zone, missing = time.Local, "Local"
	case zoneNamed:
		missing = d.string()
		zone = d.loadZone(missing)
	}
	if zone != nil {
		if name, here := t.In(zone).Zone(); here == offset && name == string(abbreviation) {
			return zone, ""
		}
	}
	key := fixedZone{string(abbreviation), offset}
	if zone = d.fixedZones[key]; zone == nil {
		d.spend(2 * unsafe.Sizeof(time.Location{}))
		zone = time.FixedZone(key.abbreviation, offset)
		walk.Put(&d.fixedZones, key, zone)
	}
	return zone, missing
}

// A fixedZone is made once for a message, so that equal times in it stay ==.
type fixedZone struct {
	abbreviation string
	offset       int
}

// Loading a zone reads files, so results are kept, and one message gets only a
// few attempts that add nothing to them.
const (
	maxLoadedZones = 2048
	maxWastedLoads = 8
)

var (
	loadedZones     sync.Map // from a name to its *time.Location
	loadedZoneCount atomic.Int64
)

func (d *decoder) loadZone(name string) *time.Location {
	if zone, ok := loadedZones.Load(name); ok {
		return zone.(*time.Location)
	}
	if zone, tried := d.wastedLoads[name]; tried || len(d.wastedLoads) == maxWastedLoads || !fs.ValidPath(name) {
		return zone
	}
	zone, err := time.LoadLocation(name)
	if err == nil && loadedZoneCount.Add(1) <= maxLoadedZones {
		loadedZones.Store(name, zone)
	} else {
		walk.Put(&d.wastedLoads, name, zone)
	}
	return zone
}
