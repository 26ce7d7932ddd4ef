package sion

import (
	"cmp"

	"github.com/gosion/gosion/internal/team"
)

// Resize gives the tasks new chunk sizes, as if they had been asked for at the start. It is
// collective. Once any task has written it is an error, which leaves the writer as it was.
func (w *MappedWriter) Resize(chunkSize func(task int) int64) error {
	if w.ended != nil {
		return w.ended
	}
	own, sizes := w.drain(), map[int]int64{}
	var written team.Round
	for i := range w.tasks {
		t := &w.tasks[i]
		size := cmp.Or(chunkSize(t.slot.Task), DefaultChunkSize)
		own = cmp.Or(own, checkRange("ChunkSize", size, NoData, MaxChunkSize))
		sizes[t.slot.Task], written.Max = max(size, 0), max(written.Max, t.stream.Size())
	}
	written, err := w.team.Agree("Resize", own, written)
	if err == nil && written.Max > 0 {
		w.serve()
		return describe("resize", w.name, invalid("chunk sizes cannot change after the first write"))
	}
	if err == nil {
		err = w.restart(sizes)
	}
	if err != nil {
		return w.abandon("resize", err)
	}
	return nil
}

func (w *MappedWriter) restart(sizes map[int]int64) error {
	_ = w.closeFiles() // they hold no data
	w.staged, w.syncs = false, 0
	if err := w.direct(w.discard); err != nil {
		return err
	}
	for i, r := range w.requests {
		w.requests[i].ChunkSize = sizes[r.Number]
	}
	if err := w.begin(); err != nil {
		return err
	}
	// SIONlib now starts a new block at the size that was asked for, not at the rounded one.
	for i := range w.tasks {
		if t := &w.tasks[i]; t != w.merged {
			t.stream.SetFill(sizes[t.slot.Task])
		}
	}
	return nil
}
