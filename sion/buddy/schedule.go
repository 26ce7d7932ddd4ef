package buddy

import (
	"cmp"
	"slices"
)

// maxTargets bounds the copies that a rank writes at once, and so its memory.
const maxTargets = 4

// schedule puts transfers into one order for all ranks, which rules out deadlock.
//
// The transfers of a wave run together. In each, a rank reads one source, once for all its targets.
// No rank has two transfers in one phase of a wave, so a ring of them does not run one by one.
func schedule(transfers []Transfer) []Transfer {
	transfers = slices.Clone(transfers)
	assignWaves(transfers)
	assignPhases(transfers)
	slices.SortStableFunc(transfers, func(a, b Transfer) int { return cmp.Or(a.Wave-b.Wave, a.phase-b.phase) })
	return transfers
}

func assignWaves(transfers []Transfer) {
	type place struct{ rank, wave int }
	latest, targets := map[int]*Transfer{}, map[place]int{}
	for i := range transfers {
		t := &transfers[i]
		if earlier := latest[t.From]; earlier != nil {
			if t.Wave = earlier.Wave; t.Source != earlier.Source {
				t.Wave++
			}
		}
		for targets[place{t.To, t.Wave}] == maxTargets {
			t.Wave++
		}
		latest[t.From] = t
		targets[place{t.To, t.Wave}]++
	}
}

func assignPhases(transfers []Transfer) {
	type place struct{ rank, wave, phase int }
	busy := map[place]bool{}
	for i := range transfers {
		t := &transfers[i]
		for busy[place{t.From, t.Wave, t.phase}] || busy[place{t.To, t.Wave, t.phase}] {
			t.phase++
		}
		busy[place{t.From, t.Wave, t.phase}], busy[place{t.To, t.Wave, t.phase}] = true, true
	}
}
