package sion

import (
	"cmp"
	"errors"
	"io/fs"
	"time"

	"github.com/gosion/gosion/internal/commit"
	"github.com/gosion/gosion/internal/fault"
	"github.com/gosion/gosion/internal/fileio"
	"github.com/gosion/gosion/internal/team"
	"github.com/gosion/gosion/sion/buddy"
)

const abortPatience = 30 * time.Second

// Close is [Writer.Close].
func (w *MappedWriter) Close() error {
	if w.ended != nil {
		return w.ended
	}
	if err := w.close(); err != nil {
		return w.abandon("close", err)
	}
	w.end(describe("use", w.name, fs.ErrClosed))
	return nil
}

func (w *MappedWriter) close() error {
	own := w.drain()
	// A leader's one fsync, after sealing, covers its data too.
	for number, f := range w.files {
		if w.assigned[number].Layout == nil && own == nil {
			own = cmp.Or(f.settle(true), f.close())
		}
	}
	err, own := w.seal("Close", own, false, func(number int) (*fileio.File, error) { return w.files[number].get() })
	if err != nil {
		return err
	}
	if own == nil {
		own = w.kept.settle(true) // the transfer that seals a copy has another descriptor
	}
	own = cmp.Or(own, w.closeFiles())
	if !w.terms.Solo {
		if err := w.makeCopies(own); err != nil {
			return err
		}
	}
	w.team.Persist()
	w.staged = false // rank 0 alone knows from here on what may be removed
	return w.direct(func() error {
		err := w.team.Blame(cmp.Or(own, fault.Cancelled(w.team.Context)))
		if err == nil {
			err = w.pending.Commit()
		}
		if err != nil {
			_ = w.pending.Discard()
		}
		return err
	})
}

func (w *MappedWriter) closeFiles() error { return cmp.Or(w.files.close(), w.kept.close()) }

// makeCopies agrees that all files are sealed, and then that all their buddies are.
func (w *MappedWriter) makeCopies(own error) error {
	var bypasses team.Round
	if w.bypassed() {
		bypasses.Max = 1
	}
	bypasses, err := w.team.Agree("Close", own, bypasses)
	if err != nil || w.options.Buddies == 0 {
		return err
	}
	if bypasses.Max > 0 {
		for i := range w.transfers {
			w.transfers[i].Mirrored = false
		}
	}
	return w.direct(func() error { return commit.ExplainGone(buddy.Run(w.job, w.transfers)) })
}

// bypassed reports whether a C program has written to a file by itself.
func (w *MappedWriter) bypassed() bool {
	for i := range w.tasks {
		if w.tasks[i].stream.Bypassed() {
			return true
		}
	}
	return false
}

func (w *MappedWriter) direct(script func() error) error {
	_, err := w.team.Direct(func(team.Director) (team.Round, error) { return team.Round{}, script() })
	return err
}

func (w *MappedWriter) discard() error { return w.pending.Discard() }

// Abort is [Writer.Abort].
func (w *MappedWriter) Abort() error {
	if w.ended != nil {
		return nil
	}
	_ = w.failure.Note(ErrAborted)
	stop := w.team.GiveUpAfter(abortPatience, fault.Errorf(ErrAborted, "gave up waiting for the other ranks in Abort of %s, after: %w", w.name, w.failure.Err()))
	_, err := w.team.Agree("Abort", w.drain(), team.Round{})
	stop()
	if err = w.abandon("abort", err); errors.Is(err, team.ErrUnheard) {
		return err
	}
	return nil
}

// abandon ends a writer after an agreed failure. The files are removed before any rank returns,
// because the first to do so may end the job.
func (w *MappedWriter) abandon(operation string, err error) error {
	_ = w.closeFiles()
	if w.staged {
		w.team.Persist()
		_ = w.direct(w.discard) // err is the one to tell
	}
	w.end(describe(operation, w.name, err))
	return w.ended
}

func (w *MappedWriter) end(why error) {
	for i := range w.tasks {
		w.tasks[i].stream.Release()
	}
	w.ended, w.job, w.pending, w.transfers = why, nil, nil, nil
	w.team.Leave()
}
