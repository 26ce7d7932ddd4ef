// Package buddy keeps further copies of a set's files on other nodes. It decides where they go,
// and sends a finished file from a rank that has it to one that needs it; a [Mirror] can send the
// data ahead. It knows files, not the calls that wrote them.
//
// Its exported names are for package sion, not for applications.
package buddy

import (
	"slices"

	"github.com/gosion/gosion/internal/fault"
	"github.com/gosion/gosion/internal/format"
)

// Keepers returns, for each file and level, the file whose leader keeps that copy. hosts holds
// that of each file's leader. As in SIONlib, copy l of file f goes to file f-l, unless that would
// put two copies on one host while there are others.
func Keepers(hosts []uint64, buddies int) ([][]int, error) {
	files := len(hosts)
	if buddies == 0 {
		hosts = nil
	}
	nodes := distinct(hosts)
	switch {
	case buddies >= files:
		return nil, fault.Errorf(fault.ErrInvalid, "Buddies is %d, and must be below the number of files, %d; unless Files is set, each host has one", buddies, files)
	case nodes > 1 && buddies >= nodes:
		return nil, fault.Errorf(fault.ErrInvalid, "Buddies is %d, and must be below the number of hosts that write files, %d", buddies, nodes)
	}
	keepers := make([][]int, files)
	for file := range keepers {
		chosen := []int{file}
		for next := file + files - 1; len(chosen) <= buddies; next-- {
			sharesHost := func(keeper int) bool { return hosts[keeper] == hosts[next%files] }
			if nodes == 1 || !slices.ContainsFunc(chosen, sharesHost) {
				chosen = append(chosen, next%files)
			}
		}
		keepers[file] = chosen
	}
	return keepers, nil
}

func distinct(hosts []uint64) int { return len(slices.Compact(slices.Sorted(slices.Values(hosts)))) }

// A Shape is what sets one level's copy of a file apart from the others.
type Shape struct {
	File, Level int
	Tasks       int // the slots with data, which come last
	// Lead labels the empty slots before those. SIONlib's copies have one for each task of the
	// node that wrote them.
	Lead    []int64
	Mapping []format.Place
}

// ShapeOf returns the shape of a copy, in a set whose files hold these tasks.
func ShapeOf(tasksByFile [][]int, file, level int) Shape {
	lead := func(file int) []int {
		if level == 0 {
			return nil
		}
		files := len(tasksByFile)
		return tasksByFile[(file+files-level%files)%files]
	}
	s := Shape{File: file, Level: level, Tasks: len(tasksByFile[file])}
	for _, task := range lead(file) {
		s.Lead = append(s.Lead, -int64(task)-1)
	}
	if file == 0 && len(tasksByFile) > 1 {
		s.Mapping = format.MappingOf(tasksByFile)
		for task, p := range s.Mapping {
			s.Mapping[task].Slot += int32(len(lead(int(p.File))))
		}
	}
	return s
}

// layout returns that of the copy of this shape, given that of any other. Empty slots take no
// room, so the blocks of all copies are alike.
func (s Shape) layout(from *format.Layout) format.Layout {
	skip := from.Slots - s.Tasks
	l := format.Layout{
		Header:  from.Header,
		Labels:  slices.Concat(s.Lead, from.Labels[skip:]),
		Sizes:   slices.Concat(make([]int64, len(s.Lead)), from.Sizes[skip:]),
		Mapping: s.Mapping,
	}
	l.Slots = len(l.Labels)
	if from.Stamp != nil {
		stamp := *from.Stamp
		stamp.Level, l.Stamp = s.Level, &stamp
	}
	return l
}

// apply is layout for all of the metadata.
func (s Shape) apply(from *format.Meta) *format.Meta {
	m := &format.Meta{Layout: s.layout(&from.Layout)}
	for range s.Lead {
		m.Append([]int64{0})
	}
	for slot := from.Slots - s.Tasks; slot < from.Slots; slot++ {
		m.Append(from.EndsOf(slot))
	}
	m.Blocks = from.Blocks
	m.Index()
	return m
}
