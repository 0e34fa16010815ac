- import_playbook: debops.debops.service.nginx
  vars:
    nginx__servers:
      - name: [shop.example.test]
        location_list: [{pattern: /api/, options: "proxy_pass http://backend;"}]
    nginx__upstreams:
      - {name: backend, server: ["127.0.0.1:8000", "127.0.0.1:8001 backup"]}
