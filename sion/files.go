package sion

import (
	"cmp"
	"errors"
	"io/fs"
	"sync"

	"github.com/gosion/gosion/internal/fileio"
	"github.com/gosion/gosion/sion/coll"
)

// A lazyFile is opened when it is first used, which on a sender may be never.
type lazyFile struct {
	key    fileio.ShareKey
	open   func() (*fileio.File, error)
	others int // see fileio.NewWriter

	mu      sync.Mutex
	file    *fileio.File
	writer  *fileio.Writer
	release func() error
	err     error
}

type lazyFiles map[int]*lazyFile

func (files lazyFiles) forGroup() map[int]coll.File {
	reachable := make(map[int]coll.File, len(files))
	for number, f := range files {
		reachable[number] = f
	}
	return reachable
}

// settle waits for the writes in the background, and syncs them if asked to.
func (files lazyFiles) settle(sync bool) (err error) {
	for _, f := range files {
		err = cmp.Or(err, f.settle(sync))
	}
	return explainSize(err)
}

func (files lazyFiles) close() (err error) {
	for _, f := range files {
		err = errors.Join(err, f.close())
	}
	return err
}

func (f *lazyFile) get() (*fileio.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file == nil && f.err == nil {
		if f.file, f.release, f.err = fileio.Share(f.key, f.open); f.err == nil {
			f.writer = fileio.NewWriter(f.file, f.others)
		}
	}
	return f.file, f.err
}

func (f *lazyFile) Put(b fileio.Batch) error {
	if _, err := f.get(); err != nil {
		b.Buffer.Release()
		return err
	}
	return f.writer.Put(b)
}

func (f *lazyFile) Expect(spans []fileio.Span) bool {
	_, err := f.get()
	return err == nil && f.writer.Expect(spans)
}

func (f *lazyFile) ReadSpans(p []byte, spans []fileio.Span, see func([]byte)) error {
	file, err := f.get()
	if err != nil {
		return err
	}
	return file.ReadSpans(p, spans, see)
}

func (f *lazyFile) settle(sync bool) error {
	if f.file == nil {
		return nil
	}
	if err := f.writer.Wait(); err != nil || !sync {
		return err
	}
	return f.file.Sync()
}

func (f *lazyFile) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	release := f.release
	if f.release, f.err = nil, fs.ErrClosed; release == nil {
		return nil
	}
	_ = f.writer.Wait() // settle has told of its error, if that still matters
	return release()
}
