package buddy

import (
	"cmp"
	"slices"

	"github.com/gosion/gosion/internal/fileio"
	"github.com/gosion/gosion/internal/plan"
	"github.com/gosion/gosion/internal/team"
	"github.com/gosion/gosion/sion/coll"
)

// A Mirror is one rank's part in filling copies while their files are being written, which saves
// reading those back. A copy's keeper serves the file's writers as a collector does its senders.
type Mirror struct {
	Routes  []Route
	Kept    []Kept
	Senders []int
}

// A Route leads from a file that the rank writes to one of its copies.
type Route struct {
	File, Keeper, Copy int
	Shift              int64 // how much later the copy's data begins
}

// Kept is a staged copy that the rank writes for others.
type Kept struct {
	Copy int
	Path string
	Size int64 // with one block
}

// maxSenders bounds a keeper's connections and memory: each sender may have a batch waiting there.
const maxSenders = 512

// PlanMirrors returns each rank's part in the data of the transfers that will complete a new set,
// and marks those as Mirrored. If a keeper would have too many senders, it leaves all to them.
func PlanMirrors(transfers []Transfer, files []plan.File, assignments []plan.Assignment) []Mirror {
	writers := make([][]int, len(files))
	for rank, a := range assignments {
		for _, slot := range a.Slots {
			if ranks := writers[slot.File]; slot.Via == rank && (len(ranks) == 0 || ranks[len(ranks)-1] != rank) {
				writers[slot.File] = append(ranks, rank)
			}
		}
	}
	mirrors := make([]Mirror, len(assignments))
	for number, t := range transfers {
		file, keeper := &files[t.Shape.File], &mirrors[t.To]
		layout := t.Shape.layout(&file.Layout)
		keeper.Kept = append(keeper.Kept, Kept{number, t.Target, layout.DataAt() + file.Stride})
		for _, rank := range writers[t.Shape.File] {
			mirrors[rank].Routes = append(mirrors[rank].Routes, Route{t.Shape.File, t.To, number, layout.DataAt() - file.DataAt()})
			if rank != t.To {
				keeper.Senders = append(keeper.Senders, rank)
			}
		}
	}
	for rank := range mirrors {
		m := &mirrors[rank]
		if m.Senders = slices.Compact(slices.Sorted(slices.Values(m.Senders))); len(m.Senders) > maxSenders {
			return make([]Mirror, len(assignments))
		}
	}
	for i := range transfers {
		transfers[i].Mirrored = true
	}
	return mirrors
}

// Attach replaces each of files by one that also writes to its copies. The group that it returns
// carries those writes, and serves the kept copies.
func (m Mirror) Attach(t *team.Team, files, kept map[int]coll.File) *coll.Group {
	keepers := coll.NewGroup(t, coll.Role{Senders: m.Senders, Background: true, FirstTag: mirrorTag}, kept)
	for _, r := range m.Routes {
		files[r.File] = mirrored{files[r.File], keepers.Via(r.Keeper, r.Copy), r.Shift}
	}
	return keepers
}

type mirrored struct {
	coll.File
	copy  coll.File
	shift int64
}

func (m mirrored) Put(b fileio.Batch) error {
	err := m.copy.Put(fileio.Batch{Data: b.Data, Spans: m.shifted(b.Spans)})
	return cmp.Or(m.File.Put(b), err)
}

func (m mirrored) Expect(spans []fileio.Span) (wantsBuffers bool) {
	m.copy.Expect(m.shifted(spans))
	return m.File.Expect(spans)
}

func (m mirrored) shifted(spans []fileio.Span) []fileio.Span {
	spans = slices.Clone(spans)
	for i := range spans {
		spans[i].Offset += m.shift
	}
	return spans
}
