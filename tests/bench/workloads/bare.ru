# A Rack application that does next to nothing. GET /count says how many requests it has had, that one included.
count = 0
lock = Mutex.new

run(lambda do |env|
  number = lock.synchronize { count += 1 }
  [200, { "content-type" => "text/plain" }, [env["PATH_INFO"] == "/count" ? number.to_s : "ok"]]
end)
