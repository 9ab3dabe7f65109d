package main

import (
	"encoding/xml"
	"errors"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tycho-lua/tycho/internal/testing/workload"
)

func took(seconds ...time.Duration) (c cell) {
	for _, s := range seconds {
		c.samples = append(c.samples, sample{cpu: s * time.Second, wall: s * time.Second})
	}
	return c
}

func example() *results {
	return &results{
		engines: []engine{{name: tycho}, {name: lua54}, {name: luajit}},
		rows: []row{
			{workload.Workload{Name: "a", Core: true}, []cell{took(9, 1, 2), took(4), took(1)}},
			{workload.Workload{Name: "b"}, []cell{took(1), took(7, 9), {}}},
		},
	}
}

func TestMeans(t *testing.T) {
	r := example()
	if core, all, peer := r.mean(0, 1, true), r.mean(0, 1, false), r.mean(0, 2, false); math.Abs(core-2)+math.Abs(all-4)+math.Abs(peer-0.5) > 1e-9 {
		t.Errorf("means are %v, %v and %v, want 2, 4 and 0.5", core, all, peer)
	}
	r.rows[1].cells[0] = cell{err: errors.New("crashed")}
	if mean := r.mean(0, 1, false); !math.IsNaN(mean) || r.failures() == nil {
		t.Errorf("after a failure the mean is %v and the error %v", mean, r.failures())
	}
}

func TestChartIsWellFormed(t *testing.T) {
	chart, err := example().chart()
	if err == nil {
		err = xml.Unmarshal(chart, new(struct{}))
	}
	if err != nil || strings.Contains(string(chart), "NaN") || !strings.Contains(string(chart), ">8.00x<") {
		t.Errorf("error %v, chart:\n%s", err, chart)
	}
}

func TestOutputIsChecked(t *testing.T) {
	o, dir := options{engines: gopherLua, runs: 2, timeout: time.Minute}, t.TempDir()
	engines, err := findEngines(t.Context(), o, dir)
	if err != nil {
		t.Fatal(err)
	}
	r, err := measure(t.Context(), o, dir, engines, []workload.Workload{
		{Name: "right", Source: "print(1)", Want: "1\n"},
		{Name: "wrong", Source: "print(2)", Want: "1\n"},
		{Name: "unfit", Source: "print(1 << 0)", Want: "1\n", NeedsIntegers: true},
	})
	if err != nil {
		t.Fatal(err)
	}
	want := `wrong on gopher-lua: printed "2\n", want "1\n"`
	if err := r.failures(); err == nil || err.Error() != want || len(r.rows[0].cells[0].samples) != 2 {
		t.Errorf("failures: %v; rows: %+v", err, r.rows)
	}
}

func TestBetterMode(t *testing.T) {
	took := func(d time.Duration) cell { return cell{samples: []sample{{cpu: d}}} }
	r := &results{rows: []row{
		{cells: []cell{took(1), took(2), took(8)}},
		{cells: []cell{took(1), took(16), took(4)}},
		{cells: []cell{took(1), {err: os.ErrInvalid}, took(8)}},
	}}
	if got := r.withBetterOf(1, 2).mean(0, 3, false); math.Abs(got-4) > 1e-9 {
		t.Errorf("the mean speed is %v, want 4", got)
	}
}

func TestMissingLibrariesAreNamed(t *testing.T) {
	_, err := loadReal(t.TempDir(), false)
	if err == nil || !strings.Contains(err.Error(), "teal/tl.lua, from github.com/teal-language/tl at ") {
		t.Errorf("error %v", err)
	}
	for _, output := range []string{".out", ".short.out"} {
		if all, err := loadFolder("real", output); err != nil || len(all) < 9 {
			t.Errorf("%d programs have a %s file; error %v", len(all), output, err)
		}
	}
}

func TestIdiomsLeaveOutWhatAnEngineLacks(t *testing.T) {
	var out strings.Builder
	rows := []idiomTimes{{"a", []float64{1, 8, 0.5}}, {"b", []float64{2, 1, math.NaN()}}}
	if err := printIdioms(&out, example().engines, rows); err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(strings.Fields(out.String()), " "); !strings.HasSuffix(got, "0.50x - geomean 2.00x 0.50x under 0.8x 1 1") {
		t.Errorf("printed\n%s", out.String())
	}
}
