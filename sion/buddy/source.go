package buddy

import (
	"cmp"
	"io/fs"
	"iter"
	"slices"
	"sync"

	"github.com/gosion/gosion/internal/fault"
	"github.com/gosion/gosion/internal/fileio"
	"github.com/gosion/gosion/internal/format"
	"github.com/gosion/gosion/internal/wire"
)

const readsAhead = 3

// A copy travels as an offer, and then as one message for each of its batches. An empty message
// in place of any of them says that the sender has failed.
type offer struct {
	Meta format.Meta
	Mode fs.FileMode
}

// data returns the spans of a copy's data that the transfer moves.
func (t Transfer) data(m *format.Meta) iter.Seq[fileio.Span] {
	if t.Mirrored {
		return func(func(fileio.Span) bool) {}
	}
	return m.Used()
}

// batches cuts data and checksums in the same way for every copy of a file.
func (t Transfer) batches(m *format.Meta) iter.Seq[[]fileio.Span] {
	return func(yield func([]fileio.Span) bool) {
		data := fileio.Batches(t.data(m), m.DataAt(), fileio.MaxSpans)
		sums := fileio.Batches(slices.Values([]fileio.Span{m.Sums()}), m.Sums().Offset, 1)
		for _, part := range []iter.Seq[[]fileio.Span]{data, sums} {
			for batch := range part {
				if !yield(batch) {
					return
				}
			}
		}
	}
}

// messages yields what carries a transfer's source to any target. Each is valid until the next.
func (w *worker) messages(t Transfer) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if w.failure.Note(w.read(t, yield)) != nil {
			yield(nil)
		}
	}
}

func (w *worker) read(t Transfer, yield func([]byte) bool) error {
	f, meta, err := format.Open(w.team.Disk, t.Source, w.policy)
	if err != nil {
		return err
	}
	defer f.Close()
	if meta.ID() != t.ID || meta.Slots < t.Shape.Tasks {
		return fault.Errorf(fault.ErrIncomplete, "%s: %w", t.Source, fileio.ErrReplaced)
	}
	if !yield(wire.Encode(offer{*meta, f.Info().Mode})) {
		return nil
	}
	for data, err := range readAhead(f, t.batches(meta)) {
		if err = cmp.Or(err, fault.Cancelled(w.team.Context)); err != nil || !yield(data) {
			return err
		}
	}
	return nil
}

// readAhead yields the bytes of each batch while the next ones are being read.
func readAhead(f *fileio.File, batches iter.Seq[[]fileio.Span]) iter.Seq2[[]byte, error] {
	type reading struct {
		fileio.Batch
		err  error
		done sync.WaitGroup
	}
	return func(yield func([]byte, error) bool) {
		var queue []*reading
		wanted := true
		drain := func(keep int) {
			for ; len(queue) > keep; queue = queue[1:] {
				r := queue[0]
				r.done.Wait()
				wanted = wanted && yield(r.Data, r.err)
				r.Buffer.Release()
			}
		}
		for spans := range batches {
			r := &reading{Batch: fileio.NewBatch(spans)}
			r.done.Go(func() { r.err = f.ReadSpans(r.Data, spans, fileio.Unseen) })
			queue = append(queue, r)
			if drain(readsAhead); !wanted {
				break
			}
		}
		drain(0)
	}
}
