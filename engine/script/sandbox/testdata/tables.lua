local rows = {}
for i = 1, 2000 do rows[#rows + 1] = { id = i, score = i * 7919 % 2003 } end
table.sort(rows, function(a, b) return a.score < b.score end)
return rows[1].id
