package sion

import (
	"cmp"
	"sort"
	"sync"

	"github.com/gosion/gosion/internal/commit"
	"github.com/gosion/gosion/internal/fault"
	"github.com/gosion/gosion/internal/plan"
	"github.com/gosion/gosion/internal/set"
	"github.com/gosion/gosion/internal/survey"
	"github.com/gosion/gosion/sion/buddy"
	"github.com/gosion/gosion/sion/coll"
)

// A Writer is one rank's stream in a new container. Write and the other calls that involve no
// other rank are those of [TaskWriter]. It is for one goroutine at a time.
type Writer struct{ *TaskWriter }

// CollectiveWrite is Write as a collective call: every task makes it equally often, if need be
// with no bytes. It differs from Write only where the communicator allows one thread, since
// collectors then work within such calls alone, and in merge mode.
func (w *Writer) CollectiveWrite(p []byte) (n int, err error) {
	if !w.set.group.Inline() && !w.set.terms.Merge {
		return w.Write(p)
	}
	err = w.set.Collective(func() error {
		n, err = w.Write(p)
		return err
	})
	return n, err
}

// Collective is [MappedWriter.Collective].
func (w *Writer) Collective(body func() error) error { return w.set.Collective(body) }

// Resize is [MappedWriter.Resize].
func (w *Writer) Resize(chunkSize int64) error {
	return w.set.Resize(func(int) int64 { return chunkSize })
}

// Sync makes what all tasks have written survive a crash: [Repair] can then recover it. The name
// still opens as the previous container. It is collective, and an error ends the writer.
func (w *Writer) Sync() error { return w.set.Sync() }

// Close commits the container, if every task has written all that it meant to. It is collective.
func (w *Writer) Close() error { return w.set.Close() }

// Abort fails the container for all tasks, and leaves the previous one. After Close it does
// nothing, so it can be deferred. It waits up to 30 seconds for the others to reach Sync, Close or
// Abort; then it leaves the communicator failed, in case they are waiting for this rank elsewhere.
func (w *Writer) Abort() error { return w.set.Abort() }

// A MappedWriter is one rank's tasks in a new container. Different goroutines may write different
// tasks at once, but not during a call of one of these methods, other than Task.
type MappedWriter struct {
	*session
	requests []plan.Task
	terms    terms
	names    set.Names
	assigned map[int]plan.AssignedFile
	files    lazyFiles
	group    *coll.Group
	kept     lazyFiles    // the buddy copies that this rank fills as their files are written
	keepers  *coll.Group  // carries the data of those, and this rank's to others
	tasks    []TaskWriter // by number
	merged   *TaskWriter  // takes the group's collective writes, on its collector

	later   sync.WaitGroup
	failure fault.First
	staged  bool
	syncs   uint64
	ended   error

	// Only rank 0 has these.
	job       *survey.Job
	pending   *commit.Pending
	transfers []buddy.Transfer
}

// Task returns the writer of one of this rank's tasks.
func (w *MappedWriter) Task(number int) (*TaskWriter, error) {
	i, ok := sort.Find(len(w.tasks), func(i int) int { return number - w.tasks[i].slot.Task })
	if !ok {
		return nil, describe("write", w.name, invalid("task %d is not one of this rank's", number))
	}
	return &w.tasks[i], nil
}

// Collective makes all the writes in body one collective call, as [Writer.CollectiveWrite] makes
// one. They must come from the calling goroutine. An error from body fails the container.
func (w *MappedWriter) Collective(body func() error) error {
	if w.ended != nil {
		return w.ended
	}
	w.later.Wait()
	var own error
	served := w.group.Call(func() { own = body() })
	_ = w.failure.Note(cmp.Or(cause(own), served))
	return cmp.Or(own, describe("write", w.name, w.failure.Err()))
}
