package stream

import (
	"sync/atomic"

	"github.com/gosion/gosion/internal/fileio"
)

// A Sink takes batches to a file. [fileio.Writer] is one, and documents the methods.
type Sink interface {
	Put(fileio.Batch) error
	Expect([]fileio.Span) (wantsBuffers bool)
}

const (
	minSmallBuffer = 512
	maxSmallBuffer = 64 << 10
	smallBudget    = 16 << 20
)

// smallBytes counts the small buffers of all streams, of which a process may have millions.
var smallBytes atomic.Int64

// A Writer writes one stream. After an error it must only be released.
type Writer struct {
	// buffer[start:settled] has its spans and checksums, and buffer[settled:at] has not yet.
	// Up to limit, bytes can be added without any decision.
	buffer    []byte
	at, limit int
	start     int
	settled   int
	spans     []fileio.Span
	large     *fileio.Buffer // holds buffer, unless that is small

	place    placement
	sums     checksums
	sink     Sink
	bypassed bool
}

// NewWriter returns a writer that has no buffer until it is written to.
func NewWriter(rules Rules, sink Sink) Writer {
	return Writer{place: newPlacement(rules), sink: sink}
}

// SetFill makes records start a new chunk once they would pass n bytes of it. It comes before
// the first write, and 0 changes nothing.
func (w *Writer) SetFill(n int64) {
	if n > 0 {
		w.place.fill, w.place.limit = n, n
	}
}

// TryWrite writes p if that takes no more than a copy.
func (w *Writer) TryWrite(p []byte) bool {
	if len(p) > w.limit-w.at {
		return false
	}
	w.at += copy(w.buffer[w.at:], p)
	return true
}

// Available returns an empty slice with the room in which TryWrite succeeds.
func (w *Writer) Available() []byte { return w.buffer[w.at:w.at:w.limit] }

// Reserve makes the next n bytes one record, however many writes bring them.
func (w *Writer) Reserve(n int64) error {
	if n <= int64(w.limit-w.at) {
		return nil
	}
	w.settle()
	return w.place.beginRecord(n)
}

// Write writes p as one record, or as a part of the reserved one.
func (w *Writer) Write(p []byte) error {
	if w.TryWrite(p) {
		return nil
	}
	w.settle()
	if rest := w.place.recordEnd - w.place.size; rest > 0 && rest < int64(len(p)) {
		if err := w.Write(p[:rest]); err != nil {
			return err
		}
		return w.Write(p[rest:])
	}
	if err := w.place.beginRecord(int64(len(p))); err != nil {
		return err
	}
	if len(p) >= fileio.LargeSpan && !w.announce(int64(len(p))) {
		return w.writeThrough(p)
	}
	for len(p) > 0 {
		if err := w.makeRoom(len(p)); err != nil {
			return err
		}
		if w.limit == w.at {
			return w.writeThrough(p)
		}
		n := copy(w.buffer[w.at:w.limit], p)
		w.at, p = w.at+n, p[n:]
		w.settle()
	}
	w.openWindow()
	return nil
}

// announce tells the sink of a large write, and reports whether to copy it to large buffers.
func (w *Writer) announce(n int64) bool {
	if w.place.Capacity < fileio.LargeSpan {
		return false
	}
	// Allocating waits for the writes in flight, so it pays only well ahead of them.
	if n < 4*fileio.BufferSize {
		return w.sink.Expect(nil)
	}
	return w.sink.Expect(w.place.preview(n))
}

// settle accounts for the bytes that were only copied, and closes the window.
func (w *Writer) settle() {
	if w.at > w.settled {
		w.account(w.buffer[w.settled:w.at])
	}
	w.settled, w.limit = w.at, w.at
}

// account takes as much of p as the chunk holds.
func (w *Writer) account(p []byte) int {
	span := w.place.next(int64(len(p)))
	w.spans = fileio.AppendSpan(w.spans, span)
	w.sums.add(p[:span.Length])
	w.place.size += span.Length
	return int(span.Length)
}

func (w *Writer) openWindow() {
	if len(w.spans) > 0 {
		w.limit = w.at + int(min(w.place.room(), int64(len(w.buffer)-w.at), fileio.HotBytes))
	}
}

// batchEnds reports whether the bytes for offset must start a new batch. A large chunk gets
// its own, which can then be aligned for direct I/O.
func (w *Writer) batchEnds(offset int64) bool {
	if len(w.spans) == 0 {
		return false
	}
	last := w.spans[len(w.spans)-1]
	return len(w.spans) == fileio.MaxSpans || last.Offset+last.Length != offset && w.place.Capacity >= fileio.LargeSpan
}

// makeRoom opens the window for some of the next n bytes, unless they had better bypass it.
func (w *Writer) makeRoom(n int) error {
	next := w.place.next(fileio.HotBytes)
	if w.large == nil && n > len(w.buffer)-w.at {
		w.grow(n, next.Offset)
	}
	if w.at == len(w.buffer) || w.batchEnds(next.Offset) {
		if err := w.send(); err != nil {
			return err
		}
		if w.buffer == nil {
			w.grow(n, next.Offset)
		}
	}
	if w.large != nil || n < len(w.buffer) {
		w.limit = w.at + min(int(next.Length), len(w.buffer)-w.at)
	}
	return nil
}

// grow moves to a buffer with room for n more bytes, as far as the process can afford one.
func (w *Writer) grow(n int, offset int64) {
	if w.place.size+int64(n) >= maxSmallBuffer {
		if len(w.spans) > 0 {
			offset = w.spans[0].Offset
		}
		if large := fileio.BorrowRecent(); large != nil {
			w.moveTo(large.Bytes, fileio.Lead(offset), large)
			return
		}
	}
	least := int(min(minSmallBuffer, w.place.Capacity+1))
	size := min(max(least, 2*len(w.buffer), w.at+n+1), maxSmallBuffer)
	if smallBytes.Load() > smallBudget {
		size = int(min(int64(size), max(minSmallBuffer, w.place.size/16)))
	}
	if size > len(w.buffer) && n < size {
		w.moveTo(make([]byte, size), 0, nil)
	}
}

func (w *Writer) moveTo(buffer []byte, start int, large *fileio.Buffer) {
	if w.large == nil {
		smallBytes.Add(int64(-len(w.buffer)))
	}
	if large == nil {
		smallBytes.Add(int64(len(buffer)))
	}
	end := start + copy(buffer[start:], w.buffer[w.start:w.at])
	w.buffer, w.large = buffer, large
	w.start, w.settled, w.at, w.limit = start, end, end, end
}

// send gives the settled bytes to the sink, and a large buffer with them.
func (w *Writer) send() error {
	if len(w.spans) == 0 {
		return nil
	}
	batch := fileio.Batch{Data: w.buffer[w.start:w.at], Spans: w.spans, Buffer: w.large}
	if w.large != nil {
		w.buffer, w.large = nil, nil
	}
	w.spans = nil
	w.start, w.settled, w.at, w.limit = 0, 0, 0, 0
	return w.sink.Put(batch)
}

// writeThrough gives p to the sink without copying it.
func (w *Writer) writeThrough(p []byte) error {
	err := w.send()
	for len(p) > 0 && err == nil {
		piece := p[:min(len(p), fileio.BufferSize-fileio.Lead(w.place.next(1).Offset))]
		n := 0
		for n < len(piece) && !w.batchEnds(w.place.next(1).Offset) {
			n += w.account(piece[n:])
		}
		err = w.sink.Put(fileio.Batch{Data: p[:n], Spans: w.spans})
		p, w.spans = p[n:], nil
	}
	return err
}

// Flush gives everything to the sink, and frees the buffer.
func (w *Writer) Flush() error {
	w.settle()
	defer w.Release()
	return w.send()
}

// Release frees the buffer, and drops what is in it.
func (w *Writer) Release() {
	large := w.large
	w.moveTo(nil, 0, nil)
	w.spans = nil
	large.Release()
}

// Size returns the length of the stream so far.
func (w *Writer) Size() int64 { return w.place.size + int64(w.at-w.settled) }

// Position returns the current block, and how much of its chunk is used.
func (w *Writer) Position() (block int, offset int64) {
	return len(w.place.full), w.Size() - w.place.full.Size()
}

// Ends returns those of the stream so far. They are valid until the next write.
func (w *Writer) Ends() Ends {
	w.settle()
	return w.place.ends()
}

// Sums returns the checksums of the stream so far. They are valid until the next write.
func (w *Writer) Sums() []byte {
	w.settle()
	return w.sums.stored()
}
