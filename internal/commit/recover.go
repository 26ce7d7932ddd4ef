package commit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/gosion/gosion/internal/fault"
	"github.com/gosion/gosion/internal/fileio"
	"github.com/gosion/gosion/internal/format"
	"github.com/gosion/gosion/internal/set"
	"github.com/gosion/gosion/internal/survey"
	"github.com/gosion/gosion/internal/team"
)

// syncedSets returns the sets that have Sync records and no commit, newest first.
func syncedSets(entries []set.Entry) []format.ID {
	synced := map[format.ID]bool{}
	for _, e := range entries {
		if e.State == set.Record {
			synced[e.ID] = true
		}
	}
	for _, e := range entries {
		if e.State == set.Final && e.Sound() {
			delete(synced, e.ID)
		}
	}
	return slices.SortedFunc(maps.Keys(synced), func(a, b format.ID) int { return b.Compare(a) })
}

// Recover makes a container of what a killed job had written at its last Sync. It returns what
// it added to the job's name for that, which is nothing only if the name was free. It leaves
// the commit to finish, which is also where copies are made, and whose error undoes nothing.
func Recover(job *survey.Job, finish func(*survey.Job) error) (suffix string, recovered bool, err error) {
	entries, err := job.Scan()
	if err != nil {
		return "", false, err
	}
	current, _ := set.Current(entries, len(job.Dirs))
	var nothing error
	for _, id := range syncedSets(entries) {
		if slices.ContainsFunc(entries, func(e set.Entry) bool { return e.State == set.Final }) {
			suffix = fmt.Sprintf(".recovered-%04x", id.Random&0xffff)
		}
		target := job.Renamed(suffix)
		switch err := adopt(job, target, entries, id); {
		case err == nil:
			if err = finish(target); err == nil && suffix != "" {
				err = dropAdopted(job, id)
			}
			return suffix, true, err
		case errors.Is(err, ErrNoSync):
			nothing = err
		case errors.Is(err, fault.ErrIncomplete) && id.Compare(current.ID) < 0: // a commit had begun to remove it
		default:
			return "", false, err
		}
	}
	return "", false, nothing
}

// ErrNoSync says that there are records of a first Sync, but not for every file.
var ErrNoSync = errors.New("a job began to sync data under this name, but it did not finish, or some of its files are lost or on other nodes")

type syncedFile struct{ data, record set.Entry }

// lastSync returns each file with its part of the highest record that all of them have.
func lastSync(job *survey.Job, own []set.Entry) ([]syncedFile, error) {
	records := where(own, func(e set.Entry) bool { return e.State == set.Record })
	counts, err := checkRecord.Call(job.Director, paths(job, records)...)
	if err != nil {
		return nil, err
	}
	data := map[Location]set.Entry{}
	for _, e := range own {
		if e.Level == 0 && (e.State == set.Staged || e.State == set.Dead) {
			data[Location{File: e.File, Dir: e.Dir}] = e
		}
	}
	byNumber := map[uint64]map[int]syncedFile{}
	for i, r := range records {
		if d, ok := data[Location{File: r.File, Dir: r.Dir}]; ok && r.File < counts[i] {
			if byNumber[r.Number] == nil {
				byNumber[r.Number] = map[int]syncedFile{}
			}
			byNumber[r.Number][r.File] = syncedFile{d, r}
		}
	}
	for _, number := range slices.Backward(slices.Sorted(maps.Keys(byNumber))) {
		if files := byNumber[number]; len(files) == slices.Max(counts) {
			return slices.SortedFunc(maps.Values(files), func(a, b syncedFile) int { return a.data.File - b.data.File }), nil
		}
	}
	if i := slices.IndexFunc(records, func(r set.Entry) bool { return r.Number > 1 }); i >= 0 {
		return nil, fault.Errorf(fault.ErrIncomplete, "%s: some files or records of this synced data are missing or damaged", records[i].Path)
	}
	return nil, ErrNoSync
}

// adopt commits a set's synced data under the target's name, unless an earlier call got that far.
func adopt(job, target *survey.Job, entries []set.Entry, id format.ID) error {
	there, err := scan(target)
	if err != nil {
		return err
	}
	if current, _ := set.Current(there, len(job.Dirs)); current.ID == id {
		return nil
	}
	own := where(entries, func(e set.Entry) bool { return e.ID == id })
	files, err := lastSync(job, own)
	if err != nil {
		return err
	}
	// The job may not be as dead as its user thinks.
	if zero := &files[0].data; zero.State == set.Staged {
		if err := moveAll(job, []set.Entry{*zero}, set.Dead); err != nil {
			return err
		}
		zero.State = set.Dead
		zero.Path = job.Dirs[zero.Dir].Path(zero.Key)
	}
	if err := syncDirsOf(job, []set.Entry{files[0].data}); err != nil {
		return err
	}
	// Copies have the set's ID, but may hold more than the synced data.
	if err := removeDurably(job, where(own, func(e set.Entry) bool { return e.Level > 0 })); err != nil {
		return err
	}
	var seals []team.Call[move]
	for _, f := range files {
		seals = append(seals, survey.At(job, f.data.Dir, move{From: f.record.Path, To: f.data.Path}))
	}
	if _, err := reseal.Call(job.Director, seals...); err != nil {
		return err
	}
	if err := linkAll(target, files[1:], set.Staged); err != nil {
		return err
	}
	return linkAll(target, files[:1], set.Final)
}

// linkAll does not rename, so that it replaces nothing and an interrupted repair can be repeated.
func linkAll(target *survey.Job, files []syncedFile, as set.State) error {
	var calls []team.Call[move]
	var linked []set.Entry
	for _, f := range files {
		e := f.data
		e.State = as
		e.Path = target.Dirs[e.Dir].Path(e.Key)
		calls, linked = append(calls, survey.At(target, e.Dir, move{f.data.Path, e.Path, as == set.Staged})), append(linked, e)
	}
	if _, err := link.Call(target.Director, calls...); err != nil {
		return err
	}
	return syncDirsOf(target, linked)
}

// dropAdopted removes the leftovers of a set that now lives under another name, and those that its
// Sync had outdated. Its records go last: while one is left, another repair will come here again.
func dropAdopted(job *survey.Job, id format.ID) error {
	entries, err := scan(job)
	if err != nil {
		return err
	}
	outdated := where(entries, func(e set.Entry) bool {
		return e.ID == id && e.State != set.Record || e.ID.Compare(id) < 0 && e.State == set.Record
	})
	if err := removeDurably(job, append(outdated, abandoned(job, entries, id, false)...)); err != nil {
		return err
	}
	return removeDurably(job, where(entries, func(e set.Entry) bool { return e.ID == id && e.State == set.Record }))
}

func openRecord(disk fileio.Disk, path string) (*fileio.File, *format.Meta, error) {
	f, err := fileio.Open(disk, path, fileio.Policy{})
	if err != nil {
		return nil, nil, err
	}
	meta, err := format.ReadCompact(f)
	if err == nil && meta.Stamp == nil {
		err = fault.Errorf(fault.ErrCorrupt, "%s: not a Sync record", path)
	}
	if err == nil {
		err = meta.CheckSums(f)
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, meta, nil
}

// checkRecord returns the number of files in a record's set, or 0 if the record is torn.
var checkRecord = team.Define("check record", set.Parallelism, func(t *team.Team, path string) (int, error) {
	f, meta, err := openRecord(t.Disk, path)
	if err != nil {
		return 0, ignoring(fault.ErrCorrupt, ignoring(fault.ErrIncomplete, err))
	}
	return meta.Files, f.Close()
})

var reseal = team.Define("reseal", set.Parallelism, func(t *team.Team, m move) (team.None, error) {
	record, meta, err := openRecord(t.Disk, m.From)
	if err != nil {
		return false, err
	}
	defer record.Close()
	f, err := fileio.OpenWritable(t.Disk, m.To, fileio.Policy{})
	if err != nil {
		return false, err
	}
	defer f.Close()
	from := meta.Sums()
	meta.Compact = false
	to := meta.Sums()
	if _, err := io.Copy(io.NewOffsetWriter(f, to.Offset), io.NewSectionReader(record, from.Offset, from.Length)); err != nil {
		return false, err
	}
	return false, cmp.Or(meta.Seal(f, meta.Stamp.SumsSum), f.Truncate(to.Offset+to.Length), f.Sync(), f.Close())
})
