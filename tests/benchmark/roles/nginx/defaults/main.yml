---
nginx_package: nginx
nginx_sites: []
nginx_root: /var/www
nginx_remove_default_site: true
nginx_worker_processes: "{{ ansible_facts['processor_vcpus'] | default(1) }}"
nginx_worker_connections: 1024
nginx_gzip_types: [text/css, text/plain, application/javascript, application/json]
