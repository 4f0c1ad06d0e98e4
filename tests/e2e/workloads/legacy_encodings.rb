# Code whose class, method, file and thread have names that are not UTF-8. Usage: ruby legacy_encodings.rb [SECONDS]
# Right result: each thread's caller of Workload.burn has the printed name and file, once \xNN is read as a byte.
require_relative "lib/workload"

# In Shift_JIS, Big5 and GBK the second byte of a character can be one of [ \ ] ^ { | } ~ @ `.
NAMES = {
  "Shift_JIS" => %w[Dataデータ 表示], "EUC-JP" => %w[Bill請求 合計], "ISO-8859-1" => %w[Größe prüfen],
  "Big5" => %w[Shop一功 許可], "GBK" => %w[Shop丂乕 合计], "Windows-1251" => %w[Счёт итог]
}.freeze

def hex(text); text.unpack1("H*"); end

calls = NAMES.map do |encoding, names|
  owner, method = names.map { |name| name.encode(encoding) }
  eval("class #{owner}; def #{method}(seconds); Workload.burn(seconds); end; end", TOPLEVEL_BINDING, "#{owner}.rb")
  [owner, method]
end
Workload.ready
calls.each do |owner, method|
  Thread.new do
    Thread.current.name = method
    Object.const_get(owner).new.__send__(method, Workload.seconds / calls.size)
  end.join
end
Workload.report(calls: calls.map { |owner, method| { thread: hex(method), name: hex("#{owner}##{method}"), file: hex("#{owner}.rb") } })
