package sion

import (
	"cmp"

	"github.com/gosion/gosion/internal/commit"
	"github.com/gosion/gosion/internal/fault"
	"github.com/gosion/gosion/internal/fileio"
	"github.com/gosion/gosion/internal/seal"
	"github.com/gosion/gosion/internal/set"
)

// drain gets every byte of this rank and of its senders to the file. Sync, Resize, Close and Abort
// all start with it and then agree, so any mixture of them is noticed instead of waited for.
func (w *MappedWriter) drain() error {
	w.later.Wait()
	_ = w.failure.Note(fault.Cancelled(w.team.Context))
	flush := func(t *TaskWriter) {
		if w.failure.Err() == nil {
			_ = t.fail(t.stream.Flush())
		}
	}
	_ = w.failure.Note(w.group.Finish(func() {
		for i := range w.tasks {
			flush(&w.tasks[i])
		}
	}))
	if w.merged != nil {
		flush(w.merged) // senders that made more calls have added to it
	}
	_ = w.failure.Note(explainSize(w.keepers.Finish(func() {})))
	_ = w.failure.Note(cmp.Or(w.files.settle(false), w.kept.settle(false)))
	return w.failure.Err()
}

// seal has the leaders write their files' metadata to where open says, and make it durable.
func (w *MappedWriter) seal(step string, own error, compact bool, open func(file int) (*fileio.File, error)) (agreed, local error) {
	streams := make([]seal.Stream, len(w.tasks))
	for i := range w.tasks {
		t := &w.tasks[i]
		f := w.assigned[t.slot.File]
		streams[i] = seal.Stream{Leader: f.Leader, File: f.Number, Slot: t.slot.Slot, Slots: f.Slots, Ends: t.stream.Ends(), Sums: t.stream.Sums()}
	}
	targets := map[int]*seal.Target{}
	for number, f := range w.assigned {
		if f.Layout != nil {
			targets[number] = &seal.Target{Layout: f.Layout, Compact: compact, Open: func() (*fileio.File, error) { return open(number) }}
		}
	}
	if agreed, local = seal.Run(w.team, step, own, streams, targets); agreed != nil {
		return agreed, nil
	}
	for number := range targets {
		if local == nil {
			local = w.makeDurable(number, compact, open)
		}
	}
	return nil, explainSize(local)
}

func (w *MappedWriter) makeDurable(number int, record bool, open func(int) (*fileio.File, error)) error {
	f, err := open(number)
	// A descriptor outlives its name. Only for file 0 would the commit notice that.
	if err == nil && (number > 0 || record) {
		err = commit.Exists(w.team.Disk, w.path(set.Staged, number, 0))
	}
	if err == nil && !record && w.terms.Mode != 0 {
		err = f.Chmod(w.terms.Mode)
	}
	if err != nil {
		return err
	}
	return f.Sync()
}
