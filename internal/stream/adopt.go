package stream

import (
	"errors"
	"io"

	"github.com/gosion/gosion/internal/fileio"
)

// Fit starts a new chunk unless n bytes fit the current one. Unlike Reserve, it leaves each
// following write a record of its own.
func (w *Writer) Fit(n int64) error {
	w.settle()
	defer func() { w.place.recordEnd = w.place.size }()
	return w.place.beginRecord(n)
}

// Adopt extends the stream by n bytes that somebody else has put in the file, within the current
// chunk. It follows Flush.
func (w *Writer) Adopt(file io.ReaderAt, n int64) error {
	w.bypassed = true
	p := &w.place
	span := p.span(len(p.full), p.used(), n)
	p.limit = max(p.limit, p.used()+n)
	p.size += n
	return w.sums.addFrom(file, span)
}

// Resum takes the checksums from the file again, from an offset of the stream on, after somebody
// else may have changed it there. All that was written must have reached the file.
func (w *Writer) Resum(file io.ReaderAt, from int64) error {
	w.bypassed = true
	ends := w.Ends()
	from -= from % SegmentSize
	w.sums = checksums{whole: w.sums.whole[:SumsSize(from)]}
	for block, end := range ends {
		if start := max(from, ends.Start(block)); start < end {
			if err := w.sums.addFrom(file, w.place.span(block, start-ends.Start(block), end-start)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Bypassed reports whether the file may hold bytes of the stream that the sink has not seen.
func (w *Writer) Bypassed() bool { return w.bypassed }

// addFrom takes what lies past the file's end for the hole that the trailer will make of it.
func (c *checksums) addFrom(file io.ReaderAt, s fileio.Span) error {
	buffer := make([]byte, min(s.Length, fileio.HotBytes))
	for done := int64(0); done < s.Length; done += int64(len(buffer)) {
		p := buffer[:min(int64(len(buffer)), s.Length-done)]
		n, err := file.ReadAt(p, s.Offset+done)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		clear(p[n:])
		c.add(p)
	}
	return nil
}
