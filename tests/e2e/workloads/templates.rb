# Methods named as Action View names compiled templates. Usage: ruby templates.rb [SECONDS]
# Right result: the numeric suffix is cut, from blocks too, unless the file is a .rb file.
require_relative "lib/gate"

class View; end
{
  "_app_views_home_html_erb__4061_2280" => "home.html.erb",
  "_app_views_cart_html_erb___977_31" => "cart.html.erb",
  "ordinary__12_34" => "ordinary.rb"
}.each do |name, file|
  View.class_eval("def #{name}(s); { s => 1 }.each_key { Workload.burn(s) }; end", file, 1)
  View.new.__send__(name, Workload.seconds / 3)
end
Workload.report({})
