package buddy

import (
	"flag"
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "20270105") }

func TestAWaveBoundsWhatARankHasOpen(t *testing.T) {
	transfer := rapid.Custom(func(t *rapid.T) Transfer {
		rank := rapid.IntRange(0, 6)
		return Transfer{From: rank.Draw(t, "from"), To: rank.Draw(t, "to"), Source: fmt.Sprint(rapid.IntRange(0, 2).Draw(t, "source"))}
	})
	rapid.Check(t, func(t *rapid.T) {
		sources, targets := map[[2]int]string{}, map[[2]int]int{}
		for _, tr := range schedule(rapid.SliceOfN(transfer, 30, 100).Draw(t, "transfers")) {
			sender, receiver := [2]int{tr.From, tr.Wave}, [2]int{tr.To, tr.Wave}
			if source, reading := sources[sender]; reading && source != tr.Source || targets[receiver] == maxTargets {
				t.Fatalf("%+v is one too many for its wave", tr)
			}
			sources[sender] = tr.Source
			targets[receiver]++
		}
	})
}

func TestARingRunsInFewPhasesWhateverItsLength(t *testing.T) {
	const ranks, buddies = 10_001, 3
	var ring []Transfer
	for rank := range ranks {
		for level := 1; level <= buddies; level++ {
			ring = append(ring, Transfer{From: rank, To: (rank + ranks - level) % ranks})
		}
	}
	for _, tr := range schedule(ring) {
		if tr.Wave > 0 || tr.phase >= 4*buddies {
			t.Fatalf("%+v comes late", tr)
		}
	}
}
