-- One program a line. Each must get the same reply from Tiercel and from Redis.

-- What gopher-lua gets wrong on its own.
local a,b=1,2 a,b=b,a return a..','..b
local n=0 local function f() n=n+1 end pcall(error,'x') f() f() return n
local f pcall(function() local n=5 f=function() n=n+1 return n end error('x') end) local a,b,c=7,8,9 return {f(),f(),a,b,c}
return {'010'+0, 010, tonumber('3e3'), 'x'..(1/3), 0.1+0.2 ..'', 1e15 ..'', tostring(math.huge), tostring(2^63)}
return {string.find('THE (quick) fox','%f[%a]%a+')}
local t={} for i=1,7000 do t[i]=i end return {#table.concat(t,','), select('#',unpack(t))}
local function f(x,y) y=math.max(x,y) return y end return f(1,2)
local a,b=1,nil a=b and 2 or a return a
local f=1 local f=function() return f end return type(f())
local t={1,2,x=math.max(3,4)} return {#t,t.x}
local k={} for i=1,3 do do local j=i k[i]=function() return j end if i==2 then break end end end local x,y,z=7,8,9 return {k[1](),k[2]()}
local n=0 for i=1,ARGV[1] do n=n+i end return n
return {tostring(5.5%2), tostring(-5%3), tostring(1e17%7), tostring(5%math.huge~=5)}
return #setmetatable({1},{__len=function() return 9 end})
return {math.floor(math.log10(1000)), math.floor(math.log10(1e15)), tostring(10^-3), tostring(10^22), tostring(2^0.5), tostring(math.exp(1)), tostring(math.sin(1))}
return loadstring('return {'..string.rep('1,',30000)..'2}')()[30001]
local t={} for i=1,400 do t[i]='x.f'..i..'='..i..'.5' end return loadstring('local x={} '..table.concat(t,' ')..' function x:m() return self.f400 end for i=1,2 do end return x:m()+x.f1')()

-- Tables that are long or sparse.
local t={} t[60000000]=1 t[1000]=2 return {#t, t[60000000], table.maxn(t)}
local z,m,tiny=tonumber('0'),-1,1e-200 local n=z*m local a=n a=a+a local b=n b=b-z local c=m c=z/c return table.concat({n,a,b,c,n+z,n-n,z-n,n*m,n*2,n/2,n^3,m/(1/z),-tiny*tiny,1/(z*m),'0'*m,(z*m)*(z+1)},' ')
local n,z=0,tonumber('0') local t=setmetatable({},{__mul=function() n=n+1 return z end}) return {tostring(t*-1),n}
local t={x=1,[50000]=1,[33002]=5} for i=1,33000 do t[i]=i end t[32800]=nil t.y=2 t[33001]=1 t[33002]=6 t[33003]=7 local n,s=0,0 for k,v in pairs(t) do n=n+1 s=s+v t[k]=nil end return {n,s,tostring(next(t)),tostring(getmetatable(t))}
local t={} for i=1,33000 do table.insert(t,i) end rawset(t,33001,5) rawset(t,32900,0) local a={#t,rawget(t,33001),t[32900],tostring(t[32900.5]),table.maxn(t),select(2,pcall(function() t[nil]=1 end))} setmetatable(t,{__index=function() return -1 end}) return {a,#t,t[32999],t[33002]}
local t=cjson.decode('['..string.rep('1,',33000)..'2]') t[32768]=3 local u=cmsgpack.unpack(cmsgpack.pack(t)) table.insert(u,1,9) return {#u,u[32769],table.remove(u),#cjson.encode(u),table.concat(u,'',32767,32770)}
local t={} for i=1,40000 do t[#t+1]=i end local n=0 for _,v in ipairs(t) do n=n+v end for _,v in pairs(t) do n=n+v end return {#t,n,table.remove(t,32760),t[32768],#t}
local t={} for i=1,33000 do table.insert(t,33001-i) end table.sort(t) local n=0 while #t>0 do n=n+t[#t] t[#t]=nil end return n
local t={1,2,3,x=1,y=2} local n=0 for k in pairs(t) do t[k]=nil n=n+1+#t*0 end return {n,next(t)}
local t={} t[nil]=1
local t={} t[0/0]=1
return {table.foreachi({5,6},function(i,v) if i==2 then return v end end), table.foreach({a=1},function(k) return k end), table.getn({1,2})}
table.sort({1,'x',2})
table.sort({3,1,2,5,4,7,6},function() return true end)
return table.concat({1,{},3})

-- Errors.
local s='a' s.x=1
local b=true return b:m()
return {tostring(getmetatable(nil)),tostring(getmetatable(1)),tostring(getmetatable(type)),tostring(getmetatable(cjson.null)),select(2,pcall(function() return cjson.null.x end))}
error('x')
error({err='MY x'})
error()
error(12)
error('x',0)
local function f() error('x',2) end f()
assert(false)
assert(nil,'why')
return {pcall(error,{err='x'})}
return {pcall(nil)}
return {xpcall(function() error({1}) end,function(e) return e[1] end)}
local function f() return 1+f() end return f()
local function f(n) if n==0 then return 0 end return 1+f(n-1) end return f(15000)
local function f(n) if n==0 then return 'done' end return f(n-1) end return f(100000)
local function f() return pcall(f) end return select(-1,f())
return unpack({},1,8001)
return ('x'):bad()
return ('x'):rep({})
local t={} t.a.b=1
return #nil
return {}<{}
for i=1,'x' do end
for k in 5 do end
return setmetatable(setmetatable({},{__metatable=1}),{})
return {pcall(loadstring("error('x')"))}
return {pcall(loadstring("error('x')",'=n'))}
local i=0 return load(function() i=i+1 return ({'return ','4','2'})[i] end)()
return {pcall(coroutine.yield)}
local co=coroutine.create(function(...) return coroutine.status(coroutine.running()),coroutine.yield(...) end) return {{coroutine.resume(co,1)},coroutine.status(co),{coroutine.resume(co,2,3)},{coroutine.resume(co)}}
return +
x = = 2
return "abc

-- The sandbox.
a=1
return a
return io
return require
return debug
rawset(_G,'a',1)
table.insert(redis,1)
string.len=nil
setmetatable(string,{})
return {getmetatable('').__index==string, getmetatable(string), rawget(math,'pi'), _G._G==_G, _VERSION}
local n=0 for _ in pairs(string) do n=n+1 end return n
table.insert(KEYS,'more') ARGV.x=1 setmetatable(ARGV,{}) return {#KEYS,ARGV.x}
return {KEYS,ARGV,ARGV.x,getmetatable(ARGV)}
math.randomseed(7) return {tostring(math.random()),math.random(100),math.random(5,1000)}

-- Replies, both ways.
return {1,'a',true,false,3.99,-3.99,{},{{1}},type,nil,2}
redis.setresp(3) return {true,false}
return {{err='E x'},{ok='a\r\nb'},{ok=1},{double=1.5},{double='a'},{map={a=1}},{set={a=1}},{big_number='12'}}
return {verbatim_string={format='txt',string='x'}}
return {redis.error_reply('x'),redis.error_reply('-x y\r\n'),redis.error_reply(1),redis.status_reply('y'),redis.status_reply()}
return {redis.call('set','k',1),redis.call('get','none'),redis.call('mget','k','none'),redis.call('incr','k'),redis.call('blpop','l',0),redis.pcall('lpush','k',1)}
redis.setresp(3) redis.call('hset','h','f','v') redis.call('sadd','s','m') redis.call('zadd','z',1.5,'m') return {redis.call('hgetall','h'),redis.call('smembers','s'),redis.call('zscore','z','m'),type(redis.call('get','none'))}
return {redis.call('echo',1e15),redis.call('echo',0.1),redis.call('echo',-2^53),redis.call('echo','')}
redis.call('incrby','a','x')
return {pcall(redis.call,'incrby','a','x')}
redis.call('select',1) redis.call('set','k','v') return redis.call('dbsize')
return redis.call('exists','k')
local a=redis.call('time') for i=1,100000 do end return a[2]==redis.call('time')[2]
return {redis.sha1hex('abc'),redis.replicate_commands(),redis.set_repl(redis.REPL_ALL),redis.LOG_WARNING}
return redis.setresp(4)

-- Codecs.
return {type(redis.call('GET','none')),type(cjson.decode('null')),#struct.pack('>I2',7)}
return cjson.encode({1/3,1e20,2^53,'a/\127\1é',{},{[1]=1,[3]=2},{[1.5]=1},cjson.null})
return cjson.encode({[1]=1,[30]=1})
return cjson.encode({type})
return cjson.encode({[true]=1})
return cjson.encode(0/0)
return cjson.decode(string.rep('[',1001))
local t={} t[1]=t return cjson.encode(t)
local j=cjson.new() j.encode_number_precision(3) j.encode_sparse_array(true) j.encode_invalid_numbers('null') return {j.encode({1/3,1/0,{[30]=1}}),cjson.encode(1/3)}
local j=cjson.new() j.decode_invalid_numbers(false) return {select(2,pcall(j.decode,'01')),select(2,pcall(j.decode,'+1')),j.decode('-12')}
return cjson.encode_number_precision(20)
return {cmsgpack.pack({},1.5,2^63,2^32,-2^31,-2^31-1,1/0,type,string.rep('x',300)),cmsgpack.unpack_limit('\1\2\3',1,1)}
return cmsgpack.unpack('\221\255\255\255\255')
return cmsgpack.unpack('\193')
return cmsgpack.unpack_one('\1',5)
return {struct.unpack('Bc0s','\2abcd\0')}
return struct.pack('c3','a')
return struct.pack('!3i',1)
