-- This mod has a misspelt field. The host stops it, and the others carry on.
spawn(function()
  entities[1].vell = vec(0, -9.8)
end)
