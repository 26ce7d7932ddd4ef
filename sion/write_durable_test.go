package sion_test

import (
	"io/fs"
	"sync/atomic"
	"testing"

	"github.com/gosion/gosion/internal/fileio"
)

// A syncAudit is a disk on which it is an error to close a descriptor whose writes are not synced.
type syncAudit struct {
	fileio.Disk
	t *testing.T
}

func (d *syncAudit) Open(path string, flag int, perm fs.FileMode) (fileio.Handle, error) {
	h, err := d.Disk.Open(path, flag, perm)
	if err != nil {
		return nil, err
	}
	return &auditedHandle{Handle: h, t: d.t, path: path}, nil
}

type auditedHandle struct {
	fileio.Handle
	t     *testing.T
	path  string
	dirty atomic.Bool
}

func (h *auditedHandle) WriteAt(p []byte, offset int64) (int, error) {
	defer h.dirty.Store(true)
	return h.Handle.WriteAt(p, offset)
}

func (h *auditedHandle) Sync() error {
	h.dirty.Store(false)
	return h.Handle.Sync()
}

func (h *auditedHandle) Close() error {
	if h.dirty.Load() {
		h.t.Errorf("%s was closed without a sync", h.path)
	}
	return h.Handle.Close()
}

// The fsync of another descriptor need not report a failure to write this one's data back.
func TestEveryDescriptorThatWroteIsSynced(t *testing.T) {
	inEachTrial(t, func(tr trial) error {
		tr.ctx = fileio.WithDisk(tr.ctx, &syncAudit{quickDisk, t})
		return tr.save(2)
	})
}
