local fleet = require "lib.fleet"
local live = stage == "production"

return {
  name = "shop-" .. stage,
  timeout = live and "2s" or nil,
  log_level = live and "warn" or "debug",
  tls = {enabled = live},
  backends = fleet("web", live and 3 or 1, 8080),
}
