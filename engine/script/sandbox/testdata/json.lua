local order = cjson.decode('{"id":90412,"state":"paid","lines":[{"sku":"tea","count":2,"price":3.25},{"sku":"cup","count":1,"price":12}]}')
order.state, order.by = 'shipped', KEYS[1] .. ':' .. ARGV[1]
return cjson.encode({order = order, attempts = redis.call('INCR', KEYS[1])})
