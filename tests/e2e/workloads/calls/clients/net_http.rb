require_relative "../client"
require "net/http"
require "openssl"

class NetHttpCalls < Client
  def exercise
    request = Net::HTTP::Get.new("/again")
    5.times { |number| sent("GET 127.0.0.1") { @http.get("/items/#{number}") } }
    6.times { sent("GET 127.0.0.1") { @http.request(request) } }
    sent("POST 127.0.0.1") { @http.post("/items", "x" * 500_000, "Content-Type" => "text/plain") }
    sent("DELETE 127.0.0.1") { @http.delete("/items/1") }
    2.times { new_session.then { |http| sent("HEAD 127.0.0.1") { http.head("/") } } }
    new_session(read_timeout: 0.02).then { |http| failing(Net::ReadTimeout) { sent("PUT 127.0.0.1") { http.send_request("PUT", "/hang") } } }
  end

  def wait = timed { |seconds| @http.get("/delay=#{seconds}").body }

  def confide
    headers = { "Authorization" => "Bearer #{SECRET}-token", "Cookie" => "id=#{SECRET}", "Content-Type" => "text/plain" }
    check @http.get("/#{SECRET}-path/#{SECRET_NUMBER}?token=#{SECRET}-query", headers).body
    check @http.post("/reset/#{SECRET}", "password=#{SECRET}-body", headers).body
    check @http.request(Net::HTTP::Get.new(URI("http://#{SECRET}:#{SECRET}@#{server[:peer]}/#{SECRET}?#{SECRET}"))).body
  end

  private

  def new_session(read_timeout: 60)
    Net::HTTP.new(server[:host], server[:port], nil).tap do |http|
      http.use_ssl = server.key?(:certificate)
      http.cert_store = OpenSSL::X509::Store.new.add_file(server[:certificate]) if http.use_ssl?
      http.read_timeout = read_timeout
      http.keep_alive_timeout = 600
      http.max_retries = 0
    end
  end

  def connect = @http = new_session.start
end
