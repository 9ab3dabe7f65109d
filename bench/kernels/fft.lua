-- Stresses butterflies over two float arrays: a radix-2 Fourier transform and its inverse, in place.
local SIZE = 4096
local ROUNDS = 260

local cosines, sines = {}, {}
for i = 1, SIZE / 2 do
  local angle = -2 * math.pi * (i - 1) / SIZE
  cosines[i], sines[i] = math.cos(angle), math.sin(angle)
end

local function reorder(re, im)
  local j = 1
  for i = 1, SIZE - 1 do
    if i < j then
      re[i], re[j] = re[j], re[i]
      im[i], im[j] = im[j], im[i]
    end
    local bit = math.floor(SIZE / 2)
    while bit < j do
      j, bit = j - bit, math.floor(bit / 2)
    end
    j = j + bit
  end
end

local function transform(re, im, sign)
  reorder(re, im)
  local half = 1
  while half < SIZE do
    local stride = math.floor(SIZE / (2 * half))
    for start = 0, SIZE - 1, 2 * half do
      for k = 1, half do
        local turn = (k - 1) * stride + 1
        local c, s = cosines[turn], sign * sines[turn]
        local low, high = start + k, start + k + half
        local x, y = re[high] * c - im[high] * s, re[high] * s + im[high] * c
        re[high], im[high] = re[low] - x, im[low] - y
        re[low], im[low] = re[low] + x, im[low] + y
      end
    end
    half = half * 2
  end
end

local re, im = {}, {}
for i = 1, SIZE do
  re[i], im[i] = math.sin(i / 7) + (i % 16) / 16, 0.0
end

local peak = 0
for round = 1, ROUNDS do
  transform(re, im, 1)
  peak = peak + math.abs(re[round + 1]) + math.abs(im[round + 1])
  transform(re, im, -1)
  for i = 1, SIZE do
    re[i], im[i] = re[i] / SIZE, im[i] / SIZE
  end
end
print(string.format("peak %.4f sample %.6f", peak, re[100]))
