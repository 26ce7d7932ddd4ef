package buddy

import (
	"cmp"
	"errors"
	"io/fs"
	"iter"
	"path/filepath"

	"github.com/gosion/gosion/internal/fileio"
	"github.com/gosion/gosion/internal/format"
)

// A target is a copy that is being written. After an error it drops what it is given.
type target struct {
	Transfer
	disk   fileio.Disk
	meta   *format.Meta
	mode   fs.FileMode
	file   *fileio.File
	writer *fileio.Writer
	err    error

	nextBatch func() ([]fileio.Span, bool)
	stop      func()
	abandoned bool // by its sender, who says why
}

func newTarget(disk fileio.Disk, policy fileio.Policy, transfer Transfer, o offer, others int) *target {
	t := &target{Transfer: transfer, disk: disk, meta: transfer.Shape.apply(&o.Meta), mode: o.Mode}
	t.nextBatch, t.stop = iter.Pull(t.batches(t.meta))
	if t.Final == "" {
		t.file, t.err = fileio.OpenWritable(disk, t.Target, policy)
	} else if t.err = ensureDirOf(disk, t.Target); t.err == nil {
		t.file, t.err = fileio.Create(disk, t.Target, o.Mode, policy)
	}
	if t.err != nil {
		return t
	}
	t.writer, t.err = fileio.NewWriter(t.file, others), t.file.Truncate(t.meta.TrailerAt())
	for span := range t.data(t.meta) {
		if span.Length >= fileio.BufferSize && t.err == nil {
			t.writer.Expect([]fileio.Span{span})
		}
	}
	return t
}

// ensureDirOf durably makes the directories above path, which a new node may lack.
func ensureDirOf(disk fileio.Disk, path string) error {
	dir := filepath.Dir(path)
	if _, err := disk.Resolve(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if parent := filepath.Dir(dir); parent != dir {
		if err := ensureDirOf(disk, dir); err != nil {
			return err
		}
	}
	if err := disk.MakeDir(dir); err != nil {
		return err
	}
	// A scratch directory may let users add to it and not read it, which syncing needs.
	if err := disk.SyncDir(filepath.Dir(dir)); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// fill takes the next batch, and reports whether there was one.
func (t *target) fill(receive inlet) bool {
	spans, more := t.nextBatch()
	if !more {
		return false
	}
	b := fileio.NewBatch(spans)
	if t.abandoned = len(receive(b.Data)) < len(b.Data); t.abandoned {
		t.stop()
	}
	if t.abandoned || t.err != nil {
		b.Buffer.Release()
	} else {
		t.err = t.writer.Put(b)
	}
	return !t.abandoned
}

// finish seals the copy and gives it its name, if it is whole.
func (t *target) finish() error {
	if t.file == nil {
		return t.err
	}
	err := cmp.Or(t.writer.Wait(), t.err)
	if err == nil && !t.abandoned {
		sumsSum := cmp.Or(t.meta.Stamp, &format.Stamp{}).SumsSum
		err = cmp.Or(t.meta.Seal(t.file, sumsSum), t.file.Chmod(t.mode), t.file.Sync())
	}
	if err = cmp.Or(err, t.file.Close()); t.Final == "" {
		return err
	}
	if err == nil && !t.abandoned {
		if err = t.disk.Rename(t.Target, t.Final); err == nil {
			return t.disk.SyncDir(filepath.Dir(t.Final))
		}
	}
	_ = t.disk.Remove(t.Target)
	return err
}
