local words = {}
for i = 1, 2000 do words[i] = string.format('%s:%d', 'word', i) .. ' ' .. i end
local count = 0
for _ in table.concat(words, ','):gmatch('%a+:(%d+)') do count = count + 1 end
return count + #cjson.decode(cjson.encode(words))
