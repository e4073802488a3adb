-- A database with every kind of column and of object that a dump can hold. It runs on MySQL 5.7 to 9 and on MariaDB.
set sql_mode = '', time_zone = '+00:00';

create table numbers (
  id bigint primary key, tiny tinyint(1), big bigint unsigned, padded int(6) zerofill, money decimal(20,4),
  wide decimal(50,2), wide_padded decimal(40,1) zerofill, single float, twice double, yr year, flag bit(1), bits bit(10),
  all_bits bit(64), count bigint comment 'unsigned, primary key (`tiny`); it''s not');
insert into numbers values
  (-9223372036854775808, -128, 18446744073709551615, 42, -1234567890123456.7891,
   1234567890123456789012345678901234567890.10, 7.5, 1.1, 1.7976931348623157e308, 2155, 1, 551, 18446744073709551615, -1),
  (0, 0, 0, 0, 0, 0, 0, -2.5e-20, 0.1, 0, 0, 92, 0x270A5C0D1A002922, 0),
  (1, null, null, null, null, null, null, null, null, null, null, null, null, null);

create table times (
  id int primary key, born date, made datetime(6), seen timestamp(3) null, span time(2), dt int);
insert into times values
  (1, '1000-01-01', '9999-12-31 23:59:59.999999', '2020-06-13 20:00:00.120', '-838:59:58.50', 1),
  (2, '0000-00-00', '0000-00-00 00:00:00', '0000-00-00 00:00:00', '00:00:00', null),
  (3, '2020-02-29', '1969-12-31 23:59:59', '1988-07-01 00:00:00', null, null);

create table texts (
  id int primary key, v text, fixed char(5), western varchar(20) character set latin1,
  chinese varchar(20) character set gbk, wide varchar(20) character set utf16, size enum('s', 'm,l)', 'it''s'),
  tags set('a', 'b'), doc json);
insert into texts values
  (1, 'it''s "quoted" C:\\new\\', 'ab  ', _latin1 0x636166E98081, _gbk 0xD55C27D5C5, '😀', 'm,l)', 'a,b', '{"a": [1, "x\\"é"]}'),
  (2, 'two\nlines\r\n\ttab nul\0 sub\Z 100\\% _', '', '', '', '', 'it''s', '', 'null'),
  (3, 'a),(5,''b'');\n-- Dump completed /* # \\N', null, null, null, null, null, null, null),
  (4, 'NULL', '007', 'Ã©', null, '张伟', 's', 'b', '[]');

create table bytes (id varbinary(8) primary key, fixed binary(4), raw blob, place point, shape geometry);
insert into bytes values
  (0x00FF, 'a', 0x00FF275C0A80225C5C1A0D, st_geomfromtext('POINT(1 2.5)'), st_geomfromtext('LINESTRING(0 0, 1 1)')),
  ('', '', '', null, null),
  ('plain', 0xD55CD527, 'NULL', null, null);

create table derived (
  id int primary key, a int, hidden int /*!80023 invisible */ /*M!100303 invisible */, b int,
  doubled int as (a * 2) virtual, summed int as (a + b) stored);
insert into derived (id, a, hidden, b) values (1, 2, 3, 4), (2, null, 5, 6);

create table `order``s lines` (sku varchar(8) not null, `key` int not null, 名称 text, unique key (`key`, sku(4)));
insert into `order``s lines` values ('b', 1, '笔'), ('a', 2, null);

create table coupons (code char(6) primary key, worth decimal(6,2));
create view long_texts as select id, v from texts where length(v) > 9;

delimiter $$
create trigger noted after insert on coupons for each row begin
  set @n = 1; -- it's a comment
  insert into texts (id, v) values (99, 'from the trigger');
end$$
create procedure refill() begin
  create table made_by_routine (id int primary key);
  insert into texts (id, v) values (98, ';;');
end$$
delimiter ;
