package sion

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/gosion/gosion/internal/commit"
	"github.com/gosion/gosion/internal/fileio"
	"github.com/gosion/gosion/internal/format"
	"github.com/gosion/gosion/internal/plan"
	"github.com/gosion/gosion/internal/set"
	"github.com/gosion/gosion/internal/survey"
	"github.com/gosion/gosion/internal/team"
	"github.com/gosion/gosion/internal/wire"
	"github.com/gosion/gosion/sion/buddy"
	"github.com/gosion/gosion/sion/coll"
	"github.com/gosion/gosion/sion/comm"
)

// Create begins a container with one task for each rank. A container of that name stays as it
// is until [Writer.Close] replaces it.
func Create(ctx context.Context, c comm.Comm, name string, o Options) (*Writer, error) {
	var tasks []Task
	if !c.IsZero() {
		tasks = []Task{{Number: c.Rank()}}
	}
	w, err := CreateMapped(ctx, c, name, tasks, o)
	if err != nil {
		return nil, err
	}
	return &Writer{&w.tasks[0]}, nil
}

// CreateSerial begins a container whose tasks are all written by this process.
func CreateSerial(ctx context.Context, name string, tasks []Task, o Options) (*MappedWriter, error) {
	return CreateMapped(ctx, comm.Self(), name, tasks, o)
}

// CreateMapped begins a container in which each rank writes any tasks, or none.
func CreateMapped(ctx context.Context, c comm.Comm, name string, tasks []Task, o Options) (*MappedWriter, error) {
	s, err := join(ctx, c, name, o)
	if err != nil {
		return nil, describe("create", name, err)
	}
	w := &MappedWriter{session: s}
	w.requests, err = o.requests(tasks)
	s.refusal = cmp.Or(s.refusal, err)
	if err := w.begin(); err != nil {
		return nil, w.abandon("create", err)
	}
	return w, nil
}

// terms are what all ranks hear of the plan.
type terms struct {
	ID         format.ID
	Mode       fs.FileMode
	Policy     fileio.Policy
	BlockSize  int64
	Background bool
	Merge      bool
	Solo       bool // rank 0 leads every file, and there are no copies to make
}

// A part is what one rank alone hears of it.
type part struct {
	Assignment plan.Assignment
	Mirror     buddy.Mirror
}

// begin stages the files, and makes the tasks ready to be written.
func (w *MappedWriter) begin() error {
	in, err := meet(w.session, "Create", survey.Writing, w.requests, w.design)
	if w.staged = err == nil || w.pending != nil && errors.Is(err, team.ErrUnheard); err != nil {
		return err
	}
	var badTerms error
	w.terms, badTerms = wire.Decode[terms](in.News)
	own, err := wire.Decode[part](in.Parcels[0].Data)
	if err = cmp.Or(badTerms, err); err == nil {
		err = w.takeUp(own.Assignment, own.Mirror)
	}
	if _, err := w.team.Agree("Create", err, team.Round{}); err != nil {
		return err
	}
	w.serve()
	return nil
}

// serve begins the work that this rank does for others, which drain ends.
func (w *MappedWriter) serve() {
	w.group.Start()
	w.keepers.Start()
}

// takeUp opens the files that this rank writes itself, and begins those that it leads.
func (w *MappedWriter) takeUp(a plan.Assignment, mirror buddy.Mirror) (err error) {
	w.names, w.files, w.assigned = set.Names{Base: a.Base}, lazyFiles{}, map[int]plan.AssignedFile{}
	for _, f := range a.Files {
		w.assigned[f.Number], w.files[f.Number] = f, w.stagedFile(w.path(set.Staged, f.Number, 0))
		if f.Layout != nil {
			err = cmp.Or(err, w.lead(f))
		}
	}
	err = cmp.Or(err, w.keep(mirror.Kept))
	files := w.files.forGroup()
	w.keepers = mirror.Attach(w.team, files, w.kept.forGroup())
	w.group = coll.NewGroup(w.team, coll.Role{Senders: a.Senders, Background: w.terms.Background}, files)
	if w.tasks == nil {
		w.tasks = make([]TaskWriter, len(a.Slots))
	}
	for i, slot := range a.Slots {
		w.tasks[i].begin(w, slot)
		if slot.Via == w.team.Comm.Rank() && err == nil {
			_, err = w.files[slot.File].get()
		}
		if w.terms.Merge && slot.Collector == slot.Task {
			w.merged, w.group.Merge = &w.tasks[i], w.tasks[i].takeMerged
		}
	}
	return err
}

func (w *MappedWriter) stagedFile(path string) *lazyFile {
	return &lazyFile{key: fileio.ShareKey{Disk: w.team.Disk, Path: path}, open: func() (*fileio.File, error) {
		file, err := commit.Patiently(func() (*fileio.File, error) { return fileio.OpenWritable(w.team.Disk, path, w.terms.Policy) })
		return file, commit.ExplainGone(err)
	}}
}

func (w *MappedWriter) path(state set.State, file int, number uint64) string {
	return w.names.Path(set.Key{State: state, ID: w.terms.ID, File: file, Number: number})
}

// lead gives a file the length of one block. A size that the system refuses is then found before
// any work depends on it, and direct writes need not take turns to extend the file.
func (w *MappedWriter) lead(f plan.AssignedFile) error {
	file, err := w.files[f.Number].get()
	if err != nil {
		return err
	}
	return explainSize(cmp.Or(f.Layout.WriteUnsealed(file), file.Truncate(f.Layout.DataAt()+f.Stride)))
}

// keep opens the copies that this rank fills, and gives them their length for the same reasons.
func (w *MappedWriter) keep(copies []buddy.Kept) error {
	w.kept = lazyFiles{}
	for _, c := range copies {
		f := w.stagedFile(c.Path)
		w.kept[c.Copy], f.others = f, len(copies)-1
		file, err := f.get()
		if err == nil {
			err = file.Truncate(c.Size)
		}
		if err != nil {
			return explainSize(err)
		}
	}
	return nil
}
