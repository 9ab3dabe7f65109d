package workload

type edit struct{ old, new string }

// catalog lists the workloads, with the edits that make each one small. After changing either,
// "go test ./internal/testing/workload -update" has reference Lua rewrite testdata/small.
var catalog = []struct {
	name  string
	core  bool
	small []edit
}{
	{"binary-trees", true, []edit{{"MAX_DEPTH = 16", "MAX_DEPTH = 12"}, {"PER_PASS = 750000", "PER_PASS = 14000"}}},
	{"closures-pipeline", true, []edit{{"ROUNDS = 5200", "ROUNDS = 70"}}},
	{"coroutine-scheduler", true, []edit{{"PIPELINES = 1000", "PIPELINES = 80"}, {"MESSAGES = 550", "MESSAGES = 110"}}},
	{"entity-update", true, []edit{{"FRAMES = 3000", "FRAMES = 280"}, {"i = 1, 1000 do", "i = 1, 150 do"}}},
	{"fannkuch", true, []edit{{"SIZE = 10", "SIZE = 8"}, {"{ 3, 6, 8, 10 }", "{ 2, 3, 5, 6, 8 }"}}},
	{"fib-recursive", true, []edit{{"fib(35)", "fib(26)"}, {"lucas(33)", "lucas(24)"}, {"adults(31) + young(31)", "adults(22) + young(22)"}, {"Fib(31)", "Fib(22)"}}},
	{"json-codec", true, []edit{{"ROUNDS = 150", "ROUNDS = 4"}, {"id = 1, 200", "id = 1, 100"}}},
	{"mandelbrot", true, []edit{{"480, 360", "56, 42"}}},
	{"matrix-multiply", true, []edit{{"SIZE = 200", "SIZE = 50"}}},
	{"nbody", true, []edit{{"STEPS = 420000", "STEPS = 6000"}}},
	{"pathfinding", true, []edit{{"SIZE = 128", "SIZE = 48"}, {"QUERIES = 260", "QUERIES = 30"}}},
	{"rule-engine", true, []edit{{"ORDERS = 240000", "ORDERS = 3200"}}},
	{"sort-records", true, []edit{{"PLAYERS = 12000", "PLAYERS = 800"}, {"SEASONS = 12", "SEASONS = 3"}}},
	{"spectral-norm", true, []edit{{"SIZE = 780", "SIZE = 90"}}},
	{"text-processing", true, []edit{{"DOCUMENTS = 800", "DOCUMENTS = 8"}, {"Vocabulary(6000)", "Vocabulary(1500)"}}},
	{"vector-temporaries", true, []edit{{"360, 270", "44, 33"}}},

	{"config-merge", false, []edit{{"DEPLOYMENTS = 15000", "DEPLOYMENTS = 110"}}},
	{"hash-compress", false, []edit{{"FILES = 44", "FILES = 2"}, {"LINES = 900", "LINES = 150"}}},
	{"loop-finder", false, []edit{{"PASSES = 1000, 4", "PASSES = 30, 2"}}},
	{"source-linter", false, []edit{{"FILES = 220", "FILES = 3"}}},
	{"splay-tree", false, []edit{{"CHANGES = 8000, 60000", "CHANGES = 300, 900"}}},
	{"string-cache", false, []edit{{"REQUESTS = 200000", "REQUESTS = 3500"}, {"new(4000)", "new(400)"}}},
	{"task-switcher", false, []edit{{"COUNT = 60, 10000", "COUNT = 3, 2500"}}},
	{"tree-walker", false, []edit{{"FORMULAS = 120", "FORMULAS = 30"}, {"ROWS = 1500", "ROWS = 80"}}},
}
