package sion

import (
	"cmp"
	"os"

	"github.com/gosion/gosion/internal/commit"
	"github.com/gosion/gosion/internal/format"
	"github.com/gosion/gosion/internal/plan"
	"github.com/gosion/gosion/internal/team"
	"github.com/gosion/gosion/internal/wire"
	"github.com/gosion/gosion/sion/buddy"
	"github.com/gosion/gosion/sion/coll"
	"github.com/gosion/gosion/sion/comm"
)

// design is rank 0's part of begin.
func (w *MappedWriter) design(m meeting[[]plan.Task]) (out team.Round, err error) {
	files := w.options.Files
	if files == 0 && w.options.Buddies > 0 && !placed(m.wishes) {
		files = PerNode
	}
	dealing, err := plan.Deal(m.wishes, m.hosts, files)
	if err != nil {
		return out, err
	}
	if err := w.stage(m, dealing); err != nil {
		return out, err
	}
	if out, err = w.assign(m, dealing); err != nil {
		_ = w.pending.Discard()
	}
	return out, err
}

func placed(tasksByRank [][]plan.Task) bool {
	for _, tasks := range tasksByRank {
		if len(tasks) > 0 {
			return tasks[0].Placed
		}
	}
	return false
}

// stage creates every file and copy, and plans the transfers that will fill the copies.
func (w *MappedWriter) stage(m meeting[[]plan.Task], dealing *plan.Dealing) error {
	buddies := w.options.Buddies
	if buddies > 0 && !w.team.Comm.PointToPoint() {
		return invalid("Buddies needs a communicator that can send messages, and this one has only collectives")
	}
	hosts := make([]uint64, len(dealing.Files))
	for file := range hosts {
		hosts[file] = m.hosts[dealing.Leader(file)]
	}
	keepers, err := buddy.Keepers(hosts, buddies)
	if err != nil {
		return err
	}
	var locations []commit.Location
	for file := range keepers {
		for level, keeper := range keepers[file] {
			locations = append(locations, commit.Location{File: file, Level: level, Dir: m.DirOf[dealing.Leader(keeper)]})
		}
	}
	if w.pending, err = commit.Begin(m.Job, locations); err != nil {
		return err
	}
	w.job, w.transfers = m.Job, nil
	for i, l := range locations {
		if l.Level > 0 {
			w.transfers = append(w.transfers, buddy.Transfer{
				From: dealing.Leader(l.File), Source: w.pending.Path(locations[i-l.Level]),
				To: dealing.Leader(keepers[l.File][l.Level]), Target: w.pending.Path(l),
				ID: w.pending.ID, Shape: buddy.ShapeOf(dealing.Files, l.File, l.Level),
			})
		}
	}
	return nil
}

// strays returns the directories, other than its leader's, in which a file has tasks.
func strays(dealing *plan.Dealing, dirOf []int) (locations []commit.Location) {
	for file, tasks := range dealing.Files {
		seen := map[int]bool{dirOf[dealing.Leader(file)]: true}
		for _, task := range tasks {
			if dir := dirOf[dealing.Rank(task)]; !seen[dir] {
				seen[dir], locations = true, append(locations, commit.Location{File: file, Dir: dir})
			}
		}
	}
	return locations
}

func (w *MappedWriter) assign(m meeting[[]plan.Task], dealing *plan.Dealing) (out team.Round, err error) {
	if err := w.pending.CheckVisible(strays(dealing, m.DirOf)); err != nil {
		return out, err
	}
	o, header := w.options, w.header()
	if w.team.Comm.Size() == 1 && len(dealing.Tasks) > 1 && !o.Merge {
		m.collectors = coll.Setting{} // a serial writer has nobody to collect for
	}
	merge := o.Merge && m.collectors.On()
	files, err := dealing.Lay(header, plan.Packing{Collectors: m.collectors, Merge: merge, Together: o.Buddies > 0})
	if err != nil {
		return out, err
	}
	if m.debug > 0 {
		plan.Describe(os.Stderr, w.name, files, m.debug)
	}
	assignments := dealing.Assign(files, w.team.Comm.Size(), w.team.Comm.PointToPoint())
	if merge {
		if !w.team.Comm.PointToPoint() {
			return out, invalid("Merge needs a communicator that can send messages, and this one has only collectives")
		}
		if err := plan.CheckMerge(assignments); err != nil {
			return out, err
		}
	}
	background := m.concurrent && !merge
	mirrors := make([]buddy.Mirror, len(assignments))
	if background && o.Buddies > 0 {
		mirrors = buddy.PlanMirrors(w.transfers, files, assignments)
	}
	for rank, a := range assignments {
		a.Base = m.Dirs[m.DirOf[rank]].Base
		out.Parcels = append(out.Parcels, comm.Parcel{Rank: rank, Data: wire.Encode(part{a, mirrors[rank]})})
	}
	out.News = wire.Encode(terms{
		ID: w.pending.ID, Mode: w.pending.Mode, Policy: m.Policy, BlockSize: header.BlockSize,
		Background: background, Merge: merge,
		Solo: o.Buddies == 0 && (len(files) == 1 && dealing.Leader(0) == 0 || w.team.Comm.Size() == 1),
	})
	return out, nil
}

func (w *MappedWriter) header() format.Header {
	const largest, fallback = 32 << 20, 2 << 20 // SIONlib's
	h := format.NewHeader(w.options.KeyValue)
	if h.BlockSize = w.pending.BlockSize; h.BlockSize < 1 || h.BlockSize > largest {
		h.BlockSize = fallback
	}
	h.BlockSize = cmp.Or(w.options.BlockSize, h.BlockSize)
	h.Prefix, h.PayloadBigEndian = w.name, w.options.settings().PayloadOrder == bigEndian
	h.Stamp = &format.Stamp{ID: w.pending.ID, Buddies: w.options.Buddies}
	return h
}
