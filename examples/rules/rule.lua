-- The client writes the event, so the rule checks each value before it uses it, and
-- denies what it does not understand.

local blocked = {KP = true, XX = true}

-- total returns the value of an order, or nil if its items are malformed.
local function total(items)
  if type(items) ~= "table" or #items == 0 then
    return nil
  end
  local sum = 0.0
  for i = 1, #items do
    local item = items[i]
    if type(item) ~= "table" then
      return nil
    end
    local price, count = item.price, item.count
    if type(price) ~= "number" or price < 0 or type(count) ~= "number" or count < 1 or count % 1 ~= 0 then
      return nil
    end
    -- Integers wrap around, so that 2^32 items at 2^32 each would cost 0. Floats do not.
    sum = sum + (price + 0.0) * count
  end
  return sum
end

return function(event)
  if type(event) ~= "table" then
    return {allow = false, reason = "malformed event"}
  end
  local country = event.country
  if type(country) ~= "string" or not country:find("^[A-Z][A-Z]$") or blocked[country] then
    return {allow = false, reason = "country"}
  end
  local value = total(event.items)
  if not value then
    return {allow = false, reason = "malformed items"}
  end
  -- Any string or number is true in a condition, even "false" and 0.
  local verified = type(event.user) == "table" and event.user.verified == true
  if value > 500 and not verified then
    return {allow = false, reason = "large order by an unverified user"}
  end
  return {allow = true}
end
