// Services that inherit their settings, as in a deployment.
local base = { name: error 'no name', port: 80, replicas: 1, labels: { app: $.name }, url: 'http://%s:%d' % [self.name, self.port] };
local large = { replicas: super.replicas * 3, labels+: { tier: 'large' } };
{ ['service' + n]: base { name: 'svc-%03d' % n, port: 8000 + n } + (if n % 3 == 0 then large else {}) for n in std.range(1, 300) }
