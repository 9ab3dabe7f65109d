-- Stresses sines, exponentials, logarithms and powers: the partial sums of some series.
local TERMS = 1500000

local waves, decay, logs, powers = 0, 0, 0, 0
for k = 1, TERMS do
  local x = k / TERMS
  waves = waves + math.sin(k) * math.cos(x) / k
  decay = decay + math.exp(-x * x) / k
  logs = logs + math.log(k) / (k * x)
  powers = powers + x ^ 3 / k + x ^ 1.7 / k
end
print(string.format("waves %.6f decay %.6f logs %.1f powers %.6f", waves, decay, logs, powers))
