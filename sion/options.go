package sion

import (
	"cmp"
	"encoding/binary"
	"reflect"

	"github.com/gosion/gosion/internal/fault"
	"github.com/gosion/gosion/internal/format"
	"github.com/gosion/gosion/internal/plan"
)

// Special values of [Options].
const (
	NoData  = -1           // as a chunk size: the task writes nothing
	PerNode = plan.PerNode // as Files: one for each host
	Auto    = -1           // as CollSize: a number that suits the tasks
)

// DefaultChunkSize is a task's room in each block, unless it asks for another.
const DefaultChunkSize = 4 << 20

// The limits of a container. Past them, calls fail at once with [ErrLimit].
const (
	MaxTasks     = format.MaxTasks     // 2^26
	MaxFiles     = format.MaxFiles     // a million
	MaxBuddies   = format.MaxBuddies   // 100
	MaxChunkSize = format.MaxChunkSize // 2^50 bytes
	MaxBlockSize = format.MaxBlockSize // 2^31 - 1 bytes
	// MaxBlocks is how many chunks a stream may have: 2^24. A file of more than 64 tasks allows
	// 2^30 divided by their number.
	MaxBlocks = format.MaxBlocks
)

// Options adjust how a container is written and read. The zero value is safe and fast. All ranks
// pass the same, except for ChunkSize, Place and Progress. Reading uses only CollSize, CollNum,
// SiblingName and Progress.
type Options struct {
	// ChunkSize is this task's room in each block of the file; its stream may be longer. A write
	// that fits a chunk is never split. 0 is DefaultChunkSize.
	ChunkSize int64
	// BlockSize aligns chunks, so that tasks do not share blocks of the file system. 0 is the
	// file system's own.
	BlockSize int64
	// Files is the number of physical files, which get ranges of tasks, or PerNode. 0 is one,
	// or PerNode if there are Buddies.
	Files int
	// Place is this task's own choice of file. Either all tasks have one, or none.
	Place *Place

	// CollSize is about how many tasks share a collector, which does their I/O, or Auto.
	// 0 is no collectors.
	CollSize int
	// CollNum, in place of CollSize, is about how many collectors each file has.
	CollNum int
	// Merge makes collective writes append to the collector's stream, in the order of the
	// tasks. Without collectors it has no effect.
	Merge bool

	// Buddies is the number of further copies of every file, on other nodes.
	// It must be below the number of files.
	Buddies int
	// NoSync skips fsync, for scratch data. A power cut may then lose old and new container.
	NoSync bool

	// KeyValue makes every stream a run of records, written with [TaskWriter.WriteKey] and read
	// with package keyval.
	KeyValue bool
	// PayloadOrder declares the byte order of the data, which is never swapped. nil is the host's.
	PayloadOrder binary.ByteOrder
	// SiblingName replaces SIONlib's rule for the names of the files after the first, which is
	// to append ".%06d" to name. It is given an absolute name.
	SiblingName func(name string, file int) string

	// Progress hears how many of the bytes that this rank has to check are done: in [Verify],
	// [Repair] and [Rebuild], and in opening a container with buddies. It is called from several
	// goroutines.
	Progress func(done, total int64)
}

// A Place is a task's choice of physical file.
type Place struct {
	// File is any number that the tasks of one file share. Files are numbered in its order.
	File int
	// Order sorts the tasks within their file, before their numbers do. If there is only one
	// file, tasks are always in the order of their numbers.
	Order int
}

// A Task is one stream of a rank that has any number of them.
type Task struct {
	// Number is what readers find the task by. Those of all ranks run from 0, without gaps.
	Number int
	// ChunkSize and Place are as in [Options]. A ChunkSize of 0 is that of the options.
	ChunkSize int64
	Place     *Place
	// GlobalRank is a label that is stored with the task. nil is its number.
	GlobalRank *int64
}

// settings are the options on which all ranks must agree, under their own names.
type settings struct {
	BlockSize               int64
	Files, Buddies          int
	CollSize, CollNum       int
	Merge, NoSync, KeyValue bool
	PayloadOrder            string
	SiblingName             bool
}

const bigEndian = "big-endian"

func (o Options) settings() settings {
	order := "little-endian"
	if cmp.Or[binary.ByteOrder](o.PayloadOrder, binary.NativeEndian).Uint16([]byte{0, 1}) == 1 {
		order = bigEndian
	}
	return settings{o.BlockSize, o.Files, o.Buddies, o.CollSize, o.CollNum, o.Merge, o.NoSync, o.KeyValue, order, o.SiblingName != nil}
}

// forReading drops the options that only writers use.
func (o Options) forReading() Options {
	return Options{CollSize: o.CollSize, CollNum: o.CollNum, SiblingName: o.SiblingName, Progress: o.Progress}
}

// differ names the first option in which another rank's settings are not rank 0's.
func (s settings) differ(other settings, rank int) error {
	if s == other {
		return nil
	}
	a, b := reflect.ValueOf(s), reflect.ValueOf(other)
	field := 0
	for a.Field(field).Equal(b.Field(field)) {
		field++
	}
	return invalid("ranks disagree on the option %s: rank 0 has %v, and rank %d has %v", a.Type().Field(field).Name, a.Field(field), rank, b.Field(field))
}

func (o Options) check() error {
	if o.CollSize != 0 && o.CollNum != 0 {
		return invalid("CollSize is %d and CollNum is %d; set only one of them", o.CollSize, o.CollNum)
	}
	if o.Merge && o.KeyValue {
		return invalid("Merge and KeyValue cannot both be set")
	}
	return cmp.Or(
		checkRange("ChunkSize", o.ChunkSize, NoData, MaxChunkSize),
		checkRange("BlockSize", o.BlockSize, 0, MaxBlockSize),
		checkRange("Files", int64(o.Files), PerNode, MaxFiles),
		checkRange("CollSize", int64(o.CollSize), Auto, 1<<62),
		checkRange("CollNum", int64(o.CollNum), 0, 1<<62),
		checkRange("Buddies", int64(o.Buddies), 0, MaxBuddies),
	)
}

func checkRange(option string, value, least, most int64) error {
	if value < least {
		return invalid("%s is %d, and must be at least %d", option, value, least)
	}
	if value > most {
		return fault.Errorf(ErrLimit, "%s is %d, above the limit of %d", option, value, most)
	}
	return nil
}

// requests returns the tasks with their defaults filled in.
func (o Options) requests(tasks []Task) ([]plan.Task, error) {
	if err := checkRange("the number of tasks", int64(len(tasks)), 0, MaxTasks); err != nil {
		return nil, err
	}
	requests := make([]plan.Task, len(tasks))
	for i, t := range tasks {
		size := cmp.Or(t.ChunkSize, o.ChunkSize, DefaultChunkSize)
		if err := checkRange("ChunkSize", size, NoData, MaxChunkSize); err != nil {
			return nil, err
		}
		r := &requests[i]
		r.Number, r.Label, r.ChunkSize = t.Number, int64(t.Number), max(size, 0)
		if t.GlobalRank != nil {
			r.Label = *t.GlobalRank
		}
		if place := cmp.Or(t.Place, o.Place); place != nil {
			r.Placed, r.File, r.Order = true, place.File, place.Order
		}
	}
	return requests, nil
}
