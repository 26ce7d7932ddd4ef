package fileio

import (
	"sync"

	"github.com/gosion/gosion/internal/fault"
)

const (
	// writesInFlight keeps a device busy while the next buffer is being filled.
	writesInFlight = 6
	// Below smallWrite, a copy costs less than the system call that it may save.
	smallWrite = 64 << 10
	// gatherAfter is how many small batches in a row must continue each other to be gathered.
	gatherAfter = 4
)

// A Writer writes batches to a file behind its callers' backs. After the first error it
// writes nothing more. Many goroutines may use it. Batches reach the file in any order, so a
// range is read or written again only after [Writer.Wait].
type Writer struct {
	file     *File
	inFlight chan struct{}
	failure  fault.First

	// Tasks with little data have no large buffer, but often are neighbours in the file.
	mu       sync.Mutex
	gathered Batch
	end      int64 // of the last small batch
	run      int   // how many small batches led up to that one without a gap
}

// NewWriter returns a writer for f. If others are as busy as it is, they share the writes in
// flight, since there are few large buffers.
func NewWriter(f *File, others int) *Writer {
	return &Writer{file: f, inFlight: make(chan struct{}, max(2, writesInFlight/(others+1)))}
}

// Put writes a batch, in the background if it has its own buffer or joins others in one. The
// error may be that of an earlier batch.
func (w *Writer) Put(b Batch) error {
	switch {
	case len(b.Data) < smallWrite && w.gather(b):
		b.Buffer.Release()
	case b.Buffer != nil:
		w.start(b)
	default:
		w.write(b)
	}
	return w.failure.Err()
}

// gather copies a small batch, if it is likely to share a system call with others.
func (w *Writer) gather(b Batch) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	first, last, g := b.Spans[0], b.Spans[len(b.Spans)-1], &w.gathered
	if w.run++; first.Offset != w.end {
		w.run = 0
	}
	w.end = last.Offset + last.Length
	if len(g.Data)+len(b.Data) > cap(g.Data) || len(g.Spans) >= MaxSpans {
		w.startGathered()
	}
	if g.Buffer == nil && w.run >= gatherAfter {
		if g.Buffer = BorrowRecent(); g.Buffer != nil {
			g.Data = g.Buffer.Bytes[Lead(first.Offset):][:0]
		}
	}
	if g.Buffer == nil {
		return false
	}
	g.Data = append(g.Data, b.Data...)
	for _, s := range b.Spans {
		g.Spans = AppendSpan(g.Spans, s)
	}
	return true
}

func (w *Writer) startGathered() {
	if w.gathered.Buffer != nil {
		w.start(w.gathered)
		w.gathered = Batch{}
	}
}

func (w *Writer) start(b Batch) {
	w.inFlight <- struct{}{}
	go func() {
		w.write(b)
		b.Buffer.Release()
		<-w.inFlight
	}()
}

func (w *Writer) write(b Batch) {
	if w.failure.Err() == nil {
		_ = w.failure.Note(w.file.WriteSpans(b.Data, b.Spans))
	}
}

// Expect allocates spans that are about to be written, so that writes to them need not take
// turns. It reports whether large writes are faster from a [Buffer] than from where they are.
func (w *Writer) Expect(spans []Span) (wantsBuffers bool) {
	_ = w.failure.Note(w.file.use(func() error {
		if t := w.file.tuning(); t.local {
			for _, s := range spans {
				t.Allocate(s)
			}
		}
		wantsBuffers = w.file.direct != nil
		return nil
	}))
	return wantsBuffers
}

// Wait returns when the batches put so far are written.
func (w *Writer) Wait() error {
	w.mu.Lock() // which also keeps two callers from each holding some of the turns for ever
	defer w.mu.Unlock()
	w.startGathered()
	for range cap(w.inFlight) {
		w.inFlight <- struct{}{}
	}
	for range cap(w.inFlight) {
		<-w.inFlight
	}
	return w.failure.Err()
}
