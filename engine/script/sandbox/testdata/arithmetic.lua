local sum = 0
for i = 1, 100000 do sum = (sum + i * i) % 1000003 end
return sum
