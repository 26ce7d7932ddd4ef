package sion

import (
	"cmp"

	"github.com/gosion/gosion/internal/fileio"
	"github.com/gosion/gosion/internal/set"
	"github.com/gosion/gosion/internal/team"
)

// Sync is [Writer.Sync].
func (w *MappedWriter) Sync() error {
	if w.ended != nil {
		return w.ended
	}
	if err := w.sync(); err != nil {
		return w.abandon("sync", err)
	}
	w.serve()
	return nil
}

func (w *MappedWriter) sync() error {
	own := w.drain()
	if own == nil {
		own = w.files.settle(true)
	}
	w.syncs++
	records := lazyFiles{}
	err, own := w.seal("Sync", own, true, func(number int) (*fileio.File, error) {
		if path := w.path(set.Record, number, w.syncs); records[number] == nil {
			records[number] = &lazyFile{key: fileio.ShareKey{Disk: w.team.Disk, Path: path}, open: func() (*fileio.File, error) {
				return fileio.Create(w.team.Disk, path, w.terms.Mode, w.terms.Policy)
			}}
		}
		return records[number].get()
	})
	if own = cmp.Or(own, records.close()); err == nil {
		_, err = w.team.Agree("Sync", own, team.Round{})
	}
	if err != nil {
		return err
	}
	return w.direct(func() error { return w.pending.Synced(w.syncs) })
}
